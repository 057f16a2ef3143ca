// Shape ops that copy nothing, but for a reshape that strides cannot express.

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"

namespace kindling::detail {
namespace {

int real_axis(std::string_view who, const Value& x, std::int64_t axis) {
  check_usable(who, x);
  if (x.rank() == 0) fail(who, "a tensor of rank 0 has no axis ", axis);
  return resolve_axis(who, axis, x.shape);
}

/// An empty list with room for `count` views.
std::vector<Value> room_for(std::string_view who, std::int64_t count) {
  std::vector<Value> parts;
  try {
    parts.reserve(static_cast<std::size_t>(count));
  } catch (const std::exception&) {  // bad_alloc or length_error
    throw OutOfMemory(concat("out of memory: ", who, " cannot get a vector of ", count, " tensors"));
  }
  return parts;
}

}  // namespace

Value reshape(const Value& x, const Shape& shape) {
  Shape resolved = shape;
  if (auto* unknown = std::ranges::find(resolved, -1); unknown != resolved.end()) {
    *unknown = 1;
    if (std::ranges::count(resolved, -1) > 0) fail("reshape", "only one size of ", shape, " can be -1");
    const std::int64_t known = Layout::dense(resolved, x.dtype, "reshape").numel();
    if (known == 0 || x.numel() % known != 0) {
      fail("reshape", "cannot reshape ", x.shape, " to ", shape, ": no single size for -1 gives ", x.numel(),
           " elements");
    }
    *unknown = x.numel() / known;
  }
  return std::move(dispatch({OpId::reshape, attr::ToShape{resolved}}, {&x, 1})[0]);
}

Value flatten(const Value& x, std::int64_t first, std::int64_t last) {
  const int from = resolve_axis("flatten", first, x.shape);
  const int to = resolve_axis("flatten", last, x.shape) + 1;
  if (from >= to) fail("flatten", "axis ", first, " comes after axis ", last, " in shape ", x.shape);
  return reshape(x, x.rank() == 0 ? Shape{1} : x.shape.replace(from, to, {x.shape.between(from, to).numel()}));
}

Value squeeze(const Value& x, const Axes& axes) {
  unsigned dropped = resolve_axes("squeeze", axes, x.shape);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] != 1) dropped &= ~(1U << axis);
  }
  return reshape(x, reduced_shape(x.shape, {dropped, false}));
}

Value unsqueeze(const Value& x, std::int64_t axis) {
  const int at = resolve_new_axis("unsqueeze", axis, x.shape);
  return reshape(x, x.shape.replace(at, at, {1}));
}

Value transpose(const Value& x, std::int64_t a, std::int64_t b) {
  const int first = resolve_axis("transpose", a, x.shape);
  const int second = resolve_axis("transpose", b, x.shape);
  Shape order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  std::swap(order.begin()[first], order.begin()[second]);
  return run_op({OpId::permute, attr::Permutation{order}}, x);
}

Value permute(const Value& x, const Axes& axes) {
  Shape order;
  for (const std::int64_t axis : axes) order.push_back(real_axis("permute", x, axis));
  return run_op({OpId::permute, attr::Permutation{order}}, x);
}

Value expand(const Value& x, const Shape& shape) {
  Shape resolved = shape;
  for (int axis = -std::min(x.rank(), shape.size()); axis < 0; ++axis) {
    if (shape[axis] == -1) resolved[axis] = x.shape[axis];
  }
  return run_op({OpId::expand, attr::ToShape{resolved}}, x);
}

Value narrow(const Value& x, std::int64_t axis, std::int64_t start, std::int64_t length) {
  const int along = real_axis("narrow", x, axis);
  const std::int64_t size = x.shape[along];
  const std::int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail("narrow", length, " elements from ", start, " on are out of range for axis ", axis, " of shape ", x.shape);
  }
  return slice(x, region_along(x.shape, along, first, length));
}

Value flip(const Value& x, const Axes& axes) {
  const attr::Reduction flipped{axes.empty() ? 0 : resolve_axes("flip", axes, x.shape), false};
  attr::Region region = whole_region(x.shape);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!flipped.has(axis)) continue;
    region.start[axis] = x.shape[axis] - 1;
    region.step[axis] = -1;
  }
  return slice(x, region);
}

Value unfold(const Value& x, std::int64_t axis, std::int64_t size, std::int64_t step) {
  const Value windows =
      run_op({OpId::unfold, attr::Windows{resolve_axis("unfold", axis, x.shape), size, step}}, at_least_1d(x));
  return x.rank() == 0 ? reshape(narrow(windows, 0, 0, 1), {size}) : windows;
}

std::vector<Value> split(const Value& x, const Sizes& sizes, std::int64_t axis) {
  const int along = real_axis("split", x, axis);
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0) fail("split", "the size ", size, " is negative");
    total = checked_add("split", total, size);
  }
  if (total != x.shape[along]) fail("split", "the sizes add up to ", total, ", not to axis ", axis, " of ", x.shape);
  std::vector<Value> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) parts.push_back(narrow(x, along, std::exchange(start, start + size), size));
  return parts;
}

std::vector<Value> split(const Value& x, std::int64_t size, std::int64_t axis) {
  const std::int64_t length = x.shape[real_axis("split", x, axis)];
  if (size < 0 || (size == 0 && length > 0)) fail("split", "the size is ", size, ", and must be positive");
  if (length == 0) return {x};
  const std::int64_t count = ceil_div(length, size);
  std::vector<Value> parts = room_for("split", count);
  for (std::int64_t i = 0; i < count; ++i)
    parts.push_back(narrow(x, axis, i * size, std::min(size, length - i * size)));
  return parts;
}

std::vector<Value> chunk(const Value& x, std::int64_t chunks, std::int64_t axis) {
  const std::int64_t length = x.shape[real_axis("chunk", x, axis)];
  if (chunks < 1) fail("chunk", "the number of chunks is ", chunks, ", and must be positive");
  if (length > 0) return split(x, ceil_div(length, chunks), axis);
  std::vector<Value> parts = room_for("chunk", chunks);
  parts.resize(static_cast<std::size_t>(chunks), x);
  return parts;
}

Value spread_along(const Value& positions, const Shape& shape, int axis) {
  const std::int64_t count = positions.numel();
  return expand(reshape(positions, ones_but(shape.size(), axis, count)), with_size(shape, axis, count));
}

std::vector<Value> meshgrid(const std::vector<Value>& vectors) {
  if (vectors.empty()) fail("meshgrid", "needs at least one tensor");
  Shape grid;
  for (const Value& vector : vectors) {
    if (vector.rank() > 1) fail("meshgrid", "needs vectors, and got shape ", vector.shape);
    grid.push_back(vector.numel());
  }
  std::vector<Value> views;
  views.reserve(vectors.size());
  for (int axis = 0; axis < grid.size(); ++axis) views.push_back(spread_along(vectors[axis], grid, axis));
  return views;
}

}  // namespace kindling::detail
