#pragma once

// Arithmetic on shapes and layouts. Whatever can throw does so in the name of `who`.

#include <cstdint>
#include <optional>
#include <string_view>

#include "kindling/op.hpp"
#include "kindling/value.hpp"

namespace kindling::detail {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

std::int64_t checked_add(std::string_view who, std::int64_t a, std::int64_t b);
std::int64_t checked_multiply(std::string_view who, std::int64_t a, std::int64_t b);

/// `rank` sizes of `size`.
Shape repeated(int rank, std::int64_t size);
/// `shape` with another size on one axis.
inline Shape with_size(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

/// A shape that is 1 on all axes but one.
inline Shape ones_but(int rank, int axis, std::int64_t size) { return with_size(repeated(rank, 1), axis, size); }

/// Those of one run along the last axis.
inline std::int64_t row_bytes(const Layout& x) { return x.shape[-1] * static_cast<std::int64_t>(size_of(x.dtype)); }

/// Throws unless a tensor can have this shape.
inline void check_shape(std::string_view who, const Shape& shape, DType dtype) { Layout::dense(shape, dtype, who); }

/// The axis counted from the front. As in PyTorch, rank 0 answers to axes 0 and -1.
int resolve_axis(std::string_view who, std::int64_t axis, const Shape& shape);
/// The same for an axis that is about to be inserted.
int resolve_new_axis(std::string_view who, std::int64_t axis, const Shape& shape);
/// A bit for each of the axes; for all of the shape's if none is given.
unsigned resolve_axes(std::string_view who, const Axes& axes, const Shape& shape);
/// How many elements of `shape` go into each result of the reduction.
std::int64_t reduced_count(const Shape& shape, const attr::Reduction& reduction);
Shape reduced_shape(const Shape& shape, const attr::Reduction& reduction);

Shape broadcast_shapes(std::string_view who, const Shape& a, const Shape& b);
bool can_broadcast(const Shape& from, const Shape& to);
/// The strides with which `layout` covers `shape`, to which it can be broadcast.
Strides broadcast_strides(const Layout& layout, const Shape& shape);

/// All of a tensor of this shape.
attr::Region whole_region(const Shape& shape);
/// The part of it with `count` elements along one axis, from `start` on.
attr::Region region_along(const Shape& shape, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
Layout slice_layout(const Layout& layout, const attr::Region& region);
/// The same elements in `shape`, if strides can express that.
std::optional<Layout> reshape_layout(const Layout& layout, const Shape& shape);

/// The order of axes in which `from` comes at position `to`, and the others keep their order.
Shape order_moving(int rank, int from, int to);
Shape inverse_order(const Shape& order);
Layout permuted(const Layout& layout, const Shape& order);

}  // namespace kindling::detail
