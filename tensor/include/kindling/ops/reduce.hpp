#pragma once

// Reductions, scans and sorting. With no axes given, a reduction covers all of them and gives rank 0.

#include <cstdint>

#include "kindling/tensor.hpp"

namespace kindling {

/// Ints and bools give i64, or u64 if they are unsigned; so it is with `prod`, `cumsum` and `cumprod`.
template <TensorLike T>
auto sum(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.sum(axes, keepdim);
}
template <TensorLike T>
auto prod(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.prod(axes, keepdim);
}
template <TensorLike T>
auto cumsum(const T& x, Dim axis) {
  return x.cumsum(axis);
}
template <TensorLike T>
auto cumprod(const T& x, Dim axis) {
  return x.cumprod(axis);
}

/// NaN if there are no elements.
inline Tensor mean(const Tensor& x, const Axes& axes = {}, StrictBool keepdim = false) { return x.mean(axes, keepdim); }
/// The variance, in two passes, so that a large mean does no harm.
inline Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {}) {
  return x.var(axes, options);
}
/// PyTorch's `std`.
inline Tensor stddev(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {}) {
  return x.stddev(axes, options);
}
/// The vector p-norm; `p` may be 0 or infinite. Its gradient at 0 is 0.
inline Tensor norm(const Tensor& x, double p = 2, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.norm(p, axes, keepdim);
}
/// Braces would give `p`, where other reductions take axes: write `norm(x, 2, {1})`.
template <class I>
Tensor norm(const Tensor&, std::initializer_list<I>) = delete;
/// `log(sum(exp(x)))` without overflow.
inline Tensor logsumexp(const Tensor& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.logsumexp(axes, keepdim);
}

/// NaN propagates, ties share the gradient equally, and an empty axis throws.
template <TensorLike T>
TensorOf<T> amax(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.amax(axes, keepdim);
}
template <TensorLike T>
TensorOf<T> amin(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.amin(axes, keepdim);
}
template <TensorLike T>
TensorOf<T> max(const T& x) {
  return x.max();
}
template <TensorLike T>
TensorOf<T> min(const T& x) {
  return x.min();
}

/// The extremes along an axis, and where each first occurs. Only that place gets the gradient.
template <TensorLike T>
WithIndices<TensorOf<T>> max(const T& x, Dim axis, StrictBool keepdim = false) {
  return x.max(axis, keepdim);
}
template <TensorLike T>
WithIndices<TensorOf<T>> min(const T& x, Dim axis, StrictBool keepdim = false) {
  return x.min(axis, keepdim);
}

/// Where the extreme, or a NaN, first occurs: along an axis, or in the flattened tensor.
template <TensorLike T>
IntTensor argmax(const T& x) {
  return x.argmax();
}
template <TensorLike T>
IntTensor argmin(const T& x) {
  return x.argmin();
}
template <TensorLike T>
IntTensor argmax(const T& x, Dim axis, StrictBool keepdim = false) {
  return x.argmax(axis, keepdim);
}
template <TensorLike T>
IntTensor argmin(const T& x, Dim axis, StrictBool keepdim = false) {
  return x.argmin(axis, keepdim);
}

/// Anything but zero counts as true.
template <TensorLike T>
BoolTensor any(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.any(axes, keepdim);
}
template <TensorLike T>
BoolTensor all(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.all(axes, keepdim);
}
template <TensorLike T>
IntTensor count_nonzero(const T& x, const Axes& axes = {}, StrictBool keepdim = false) {
  return x.count_nonzero(axes, keepdim);
}

/// The middle value, or the lower of the two middle ones. NaN propagates.
template <TensorLike T>
TensorOf<T> median(const T& x) {
  return x.median();
}
template <TensorLike T>
WithIndices<TensorOf<T>> median(const T& x, Dim axis, StrictBool keepdim = false) {
  return x.median(axis, keepdim);
}

/// A stable sort, with NaN as the largest value.
template <TensorLike T>
WithIndices<TensorOf<T>> sort(const T& x, Dim axis = -1, StrictBool descending = false) {
  return x.sort(axis, descending);
}
template <TensorLike T>
IntTensor argsort(const T& x, Dim axis = -1, StrictBool descending = false) {
  return x.argsort(axis, descending);
}

/// The `k` largest or smallest values along an axis, in order.
template <TensorLike T>
WithIndices<TensorOf<T>> topk(const T& x, Dim k, const TopkOptions& options = {}) {
  return x.topk(k, options);
}
template <TensorLike T>
WithIndices<TensorOf<T>> topk(const T& x, Dim k, Dim axis, StrictBool largest = true) {
  return x.topk(k, axis, largest);
}

/// For each of `values`, how many elements along the last axis of `sorted` are smaller, or with `right` not larger.
/// `sorted` is a vector, or has the leading axes of `values`.
template <TensorLike A, TensorLike B>
  requires(A::kind == B::kind && A::kind != Kind::boolean)
IntTensor searchsorted(const A& sorted, const B& values, bool right = false) {
  return IntTensor(detail::searchsorted(sorted.raw(), values.raw(), right));
}

}  // namespace kindling
