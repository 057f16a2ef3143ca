#pragma once

// Ops that rearrange the elements of any kind of tensor. Negative axes count from the end.

#include <cstdint>
#include <optional>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {

/// The same elements in another shape; one size may be -1. A view where the strides allow.
template <TensorLike T>
TensorOf<T> reshape(const T& x, const Shape& shape) {
  return x.reshape(shape);
}

/// Merges the axes from `first` to `last` into one.
template <TensorLike T>
TensorOf<T> flatten(const T& x, Dim first = 0, Dim last = -1) {
  return x.flatten(first, last);
}

/// Drops those of the given axes (by default, of all) that have size 1.
template <TensorLike T>
TensorOf<T> squeeze(const T& x, const Axes& axes = {}) {
  return x.squeeze(axes);
}

/// Inserts an axis of size 1.
template <TensorLike T>
TensorOf<T> unsqueeze(const T& x, Dim axis) {
  return x.unsqueeze(axis);
}

/// A view with two axes swapped, by default the last two.
template <TensorLike T>
TensorOf<T> transpose(const T& x, Dim a = -2, Dim b = -1) {
  return x.transpose(a, b);
}

/// A view whose axis `i` is axis `axes[i]` of `x`.
template <TensorLike T>
TensorOf<T> permute(const T& x, const Axes& axes) {
  return x.permute(axes);
}

/// A view that repeats axes of size 1, and may add leading ones. A size of -1 keeps the axis as it is.
template <TensorLike T>
TensorOf<T> expand(const T& x, const Shape& shape) {
  return x.expand(shape);
}

/// A view of `length` elements along an axis, from `start` on.
template <TensorLike T>
TensorOf<T> narrow(const T& x, Dim axis, Dim start, Dim length) {
  return x.narrow(axis, start, length);
}

/// A view with the given axes reversed.
template <TensorLike T>
TensorOf<T> flip(const T& x, const Axes& axes) {
  return x.flip(axes);
}

/// A view of the windows of `size` elements along an axis, `step` apart. Each window lies along a new last axis.
template <TensorLike T>
TensorOf<T> unfold(const T& x, Dim axis, Dim size, Dim step) {
  return x.unfold(axis, size, step);
}

/// Views of `size` elements each along an axis; the last may be shorter.
template <TensorLike T>
std::vector<TensorOf<T>> split(const T& x, Dim size, Dim axis = 0) {
  return x.split(size, axis);
}
/// Views of the given sizes, which must add up to the axis.
template <TensorLike T>
std::vector<TensorOf<T>> split(const T& x, const Sizes& sizes, Dim axis = 0) {
  return x.split(sizes, axis);
}

/// Splits an axis into at most `chunks` views of equal size; the last may be shorter.
template <TensorLike T>
std::vector<TensorOf<T>> chunk(const T& x, Dim chunks, Dim axis = 0) {
  return x.chunk(chunks, axis);
}

/// Tiles `x` so many times along each axis. Extra counts add leading axes.
template <TensorLike T>
TensorOf<T> repeat(const T& x, const Shape& repeats) {
  return x.repeat(repeats);
}

/// Repeats each element along an axis, or of the flattened tensor if none is given.
template <TensorLike T>
TensorOf<T> repeat_interleave(const T& x, Dim repeats, std::optional<Dim> axis = {}) {
  return x.repeat_interleave(repeats, axis);
}
/// The same with a count for each element. The shape depends on the data, so this throws inside `compile`.
template <TensorLike T>
TensorOf<T> repeat_interleave(const T& x, const IntTensor& repeats, std::optional<Dim> axis = {}) {
  return x.repeat_interleave(repeats, axis);
}

/// Rotates each axis by its shift. Without axes it rotates the flattened tensor and keeps the shape.
template <TensorLike T>
TensorOf<T> roll(const T& x, const Axes& shifts, const Axes& axes = {}) {
  return x.roll(shifts, axes);
}

/// Pads by (before, after) pairs, the last axis first. A negative amount crops.
template <TensorLike T>
TensorOf<T> pad(const T& x, const Sizes& padding, const PadOptions& options = {}) {
  return x.pad(padding, options);
}

/// Zeroes the last two axes above the given diagonal; 0 is the main one, and positive ones lie above it.
template <TensorLike T>
TensorOf<T> tril(const T& x, Dim diagonal = 0) {
  return x.tril(diagonal);
}
/// Zeroes the last two axes below the given diagonal.
template <TensorLike T>
TensorOf<T> triu(const T& x, Dim diagonal = 0) {
  return x.triu(diagonal);
}

/// The given diagonal of a matrix, or the matrix that has a vector on that diagonal.
template <TensorLike T>
TensorOf<T> diag(const T& x, Dim diagonal = 0) {
  return x.diag(diagonal);
}

/// Joins tensors along an axis on which they may differ.
inline Tensor cat(const std::vector<Tensor>& parts, Dim axis = 0) {
  return Tensor(detail::cat(detail::unwrap_all(parts), axis));
}
inline IntTensor cat(const std::vector<IntTensor>& parts, Dim axis = 0) {
  return IntTensor(detail::cat(detail::unwrap_all(parts), axis));
}
inline BoolTensor cat(const std::vector<BoolTensor>& parts, Dim axis = 0) {
  return BoolTensor(detail::cat(detail::unwrap_all(parts), axis));
}

/// Joins tensors of one shape along a new axis.
inline Tensor stack(const std::vector<Tensor>& parts, Dim axis = 0) {
  return Tensor(detail::stack(detail::unwrap_all(parts), axis));
}
inline IntTensor stack(const std::vector<IntTensor>& parts, Dim axis = 0) {
  return IntTensor(detail::stack(detail::unwrap_all(parts), axis));
}
inline BoolTensor stack(const std::vector<BoolTensor>& parts, Dim axis = 0) {
  return BoolTensor(detail::stack(detail::unwrap_all(parts), axis));
}

/// Views of each vector expanded over the grid of all of them, in matrix order (PyTorch's "ij").
inline std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors) {
  return detail::wrap_all<Tensor>(detail::meshgrid(detail::unwrap_all(vectors)));
}
inline std::vector<IntTensor> meshgrid(const std::vector<IntTensor>& vectors) {
  return detail::wrap_all<IntTensor>(detail::meshgrid(detail::unwrap_all(vectors)));
}
inline std::vector<BoolTensor> meshgrid(const std::vector<BoolTensor>& vectors) {
  return detail::wrap_all<BoolTensor>(detail::meshgrid(detail::unwrap_all(vectors)));
}

}  // namespace kindling
