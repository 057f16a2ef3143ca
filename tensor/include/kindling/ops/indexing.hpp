#pragma once

// Reading and replacing elements by position. An index out of range throws: at once on the CPU, and on CUDA at the
// next read or synchronize.

#include <cstdint>
#include <utility>

#include "kindling/tensor.hpp"

namespace kindling {

/// Python's subscript. Integers and slices alone give a view. A mask makes the shape depend on the data.
template <TensorLike T>
TensorOf<T> index(const T& x, const Indices& indices) {
  return x.index(indices);
}

/// A new tensor in which `x.index(indices)` holds `values`, which broadcast. Of repeated positions the last wins; with
/// `accumulate` the values are added instead, all of them.
template <TensorLike T>
[[nodiscard]] TensorOf<T> index_put(const T& x, const Indices& indices, Arg<T::kind> values, bool accumulate = false) {
  return TensorOf<T>(detail::index_put(x.raw(), indices, std::move(values), accumulate));
}

/// Inner braces would not be Python's list, but the whole subscript: give the positions as an `IntTensor`.
template <TensorLike T, Integer I>
void index(const T&, std::initializer_list<std::initializer_list<I>>) = delete;
template <TensorLike T, Integer I>
void index_put(const T&, std::initializer_list<std::initializer_list<I>>, Arg<T::kind>, bool = false) = delete;

/// The slices along an axis at the positions in the vector `index`.
template <TensorLike T>
TensorOf<T> index_select(const T& x, Dim axis, const IntTensor& index) {
  return x.index_select(axis, index);
}

/// For axis 1: `out[i][j] = x[i][index[i][j]]`. The result has the shape of `index`.
template <TensorLike T>
TensorOf<T> gather(const T& x, Dim axis, const IntTensor& index) {
  return x.gather(axis, index);
}

/// For axis 1: a copy of `x` with `out[i][index[i][j]] = source[i][j]`. Of repeated positions the last wins.
template <TensorLike T>
[[nodiscard]] TensorOf<T> scatter(const T& x, Dim axis, const IntTensor& index, Arg<T::kind> source) {
  return TensorOf<T>(detail::scatter(OpId::scatter, x.raw(), axis, index.raw(), std::move(source)));
}

/// As `scatter`, but adds (for bools, ors). Repeated positions add up in order, on every device.
template <TensorLike T>
[[nodiscard]] TensorOf<T> scatter_add(const T& x, Dim axis, const IntTensor& index, Arg<T::kind> source) {
  return TensorOf<T>(detail::scatter(OpId::scatter_add, x.raw(), axis, index.raw(), std::move(source)));
}

/// The elements where the mask holds, as a vector; the two broadcast. Throws inside `compile`.
template <TensorLike T>
TensorOf<T> masked_select(const T& x, const BoolTensor& mask) {
  return x.masked_select(mask);
}

/// The positions of the non-zero elements, as i64 [count, rank]. Throws inside `compile`.
template <TensorLike T>
IntTensor nonzero(const T& x) {
  return x.nonzero();
}

/// Adds a last axis of `classes` with a 1 at each label, as i64. With -1 the largest label decides, outside `compile`.
IntTensor one_hot(const IntTensor& labels, Dim classes = -1);

/// How often each number from 0 to the largest occurs in a vector, in at least `minlength` bins. Throws inside
/// `compile`.
IntTensor bincount(const IntTensor& x, Dim minlength = 0);
/// The same, adding up each element's weight.
Tensor bincount(const IntTensor& x, const Tensor& weights, Dim minlength = 0);

}  // namespace kindling
