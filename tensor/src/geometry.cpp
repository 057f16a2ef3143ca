#include "kindling/detail/geometry.hpp"

#include <algorithm>

#include "kindling/detail/fail.hpp"

namespace kindling {

void detail::Layout::make_dense(const Shape& new_shape, DType new_dtype, std::string_view who) {
  strides = shape = new_shape;
  dtype = new_dtype;
  offset = 0;
  std::int64_t stride = 1;
  bool overflows = false;
  for (std::int64_t* place = strides.end(); place != strides.begin();) {
    const std::int64_t size = std::exchange(*--place, stride);
    if (size < 0) detail::fail(who, "the shape ", shape, " has a negative size");
    overflows |= __builtin_mul_overflow(stride, std::max<std::int64_t>(size, 1), &stride);
  }
  if (overflows || __builtin_mul_overflow(stride, size_of(dtype), &stride)) {
    detail::fail(who, "the shape ", shape, " is too large: its size in bytes overflows");
  }
}

bool detail::Layout::is_contiguous() const {
  std::int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    const std::int64_t size = shape.begin()[axis];
    if (size != 1 && strides.begin()[axis] != expected) return numel() == 0;
    expected *= size;
  }
  return true;
}

namespace detail {

std::int64_t checked_add(std::string_view who, std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(who, "the size ", a, " + ", b, " is too large: it overflows");
  return sum;
}

std::int64_t checked_multiply(std::string_view who, std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(who, "the size ", a, " * ", b, " is too large: it overflows");
  return product;
}

Shape repeated(int rank, std::int64_t size) {
  Shape shape;
  while (shape.size() < rank) shape.push_back(size);
  return shape;
}

namespace {

int resolve_among(std::string_view who, std::int64_t axis, int count, const Shape& shape) {
  if (axis < -count || axis >= count) {
    fail(who, "axis ", axis, " is out of range for shape ", shape, "; it must be from ", -count, " to ", count - 1);
  }
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

}  // namespace

int resolve_axis(std::string_view who, std::int64_t axis, const Shape& shape) {
  return resolve_among(who, axis, std::max(shape.size(), 1), shape);
}

int resolve_new_axis(std::string_view who, std::int64_t axis, const Shape& shape) {
  return resolve_among(who, axis, shape.size() + 1, shape);
}

unsigned resolve_axes(std::string_view who, const Axes& axes, const Shape& shape) {
  const unsigned all = (1U << shape.size()) - 1;
  unsigned chosen = 0;
  for (const std::int64_t axis : axes) {
    const unsigned bit = 1U << resolve_axis(who, axis, shape);
    if ((chosen & bit) != 0) fail(who, "axis ", axis, " is repeated in ", axes);
    chosen |= bit;
  }
  return axes.empty() ? all : chosen & all;
}

std::int64_t reduced_count(const Shape& shape, const attr::Reduction& reduction) {
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.size(); ++axis) count *= reduction.has(axis) ? shape[axis] : 1;
  return count;
}

Shape reduced_shape(const Shape& shape, const attr::Reduction& reduction) {
  Shape result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!reduction.has(axis) || reduction.keepdim) result.push_back(reduction.has(axis) ? 1 : shape[axis]);
  }
  return result;
}

Shape broadcast_shapes(std::string_view who, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (int axis = -std::min(a.size(), b.size()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      fail(who, "cannot broadcast ", a, " with ", b, ": ", a[axis], " must equal ", b[axis], ", or one must be 1");
    }
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return result;
}

bool can_broadcast(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  for (int axis = -from.size(); axis < 0; ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis]) return false;
  }
  return true;
}

Strides broadcast_strides(const Layout& layout, const Shape& shape) {
  Strides strides = repeated(shape.size(), 0);
  for (int axis = -layout.rank(); axis < 0; ++axis) strides[axis] = layout.shape[axis] == 1 ? 0 : layout.strides[axis];
  return strides;
}

attr::Region whole_region(const Shape& shape) { return {repeated(shape.size(), 0), shape, repeated(shape.size(), 1)}; }

attr::Region region_along(const Shape& shape, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  attr::Region region = whole_region(shape);
  region.start[axis] = start;
  region.shape[axis] = count;
  region.step[axis] = step;
  return region;
}

Layout slice_layout(const Layout& layout, const attr::Region& region) {
  if (region.shape.numel() == 0) return Layout::dense(region.shape, layout.dtype);
  Layout part = layout;
  part.shape = region.shape;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    part.offset += region.start[axis] * layout.strides[axis];
    if (region.shape[axis] > 1) part.strides[axis] *= region.step[axis];
  }
  return part;
}

std::optional<Layout> reshape_layout(const Layout& layout, const Shape& shape) {
  Layout result = Layout::dense(shape, layout.dtype, "reshape");
  result.offset = layout.offset;
  if (layout.is_contiguous()) return result;

  // From the back, each new axis takes its elements out of a run of old axes that step evenly through memory.
  int old_axis = layout.rank() - 1;
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (; run % shape[axis] != 0; --old_axis) {
      if (run == 1) stride = layout.strides[old_axis];
      if (layout.shape[old_axis] != 1 && layout.strides[old_axis] != stride * run) return std::nullopt;
      run *= layout.shape[old_axis];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return result;
}

Shape order_moving(int rank, int from, int to) {
  Shape others;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != from) others.push_back(axis);
  }
  return others.replace(to, to, {from});
}

Layout permuted(const Layout& layout, const Shape& order) {
  Layout result = layout;
  for (int axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = layout.shape[order[axis]];
    result.strides[axis] = layout.strides[order[axis]];
  }
  return result;
}

Shape inverse_order(const Shape& order) {
  Shape inverse = order;
  for (int axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

}  // namespace detail
}  // namespace kindling
