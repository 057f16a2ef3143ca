// Shape ops that put a new tensor together from pieces of others.

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/ops.hpp"

namespace kindling::detail {
namespace {

/// Repeats one axis: each element in turn if `each`, else the axis as a whole.
Value repeat_axis(std::string_view who, const Value& x, int axis, std::int64_t count, bool each) {
  if (count < 0) fail(who, "cannot repeat ", count, " times");
  const Shape shape = with_size(x.shape, axis, checked_multiply(who, x.shape[axis], count));
  check_shape(who, shape, x.dtype);
  const int cut = each ? axis + 1 : axis;
  const std::int64_t before = x.shape.between(0, cut).numel();
  const std::int64_t after = x.shape.between(cut, x.rank()).numel();
  return reshape(expand(reshape(x, {before, 1, after}), {before, count, after}), shape);
}

/// What goes on one side of an axis: `count` elements, before it or after it.
Value border(const Value& x, int axis, std::int64_t count, bool before, PadMode mode) {
  const std::int64_t size = x.shape[axis];
  const bool fits = mode == PadMode::replicate ? size > 0 : count <= size - (mode == PadMode::reflect ? 1 : 0);
  if (!fits) fail("pad", "axis ", axis, " of shape ", x.shape, " is too short to pad by ", count, " in this mode");
  if (mode == PadMode::circular) return narrow(x, axis, before ? size - count : 0, count);
  if (mode == PadMode::reflect) return slice(x, region_along(x.shape, axis, before ? count : size - 2, count, -1));
  return expand(narrow(x, axis, before ? 0 : size - 1, 1), with_size(x.shape, axis, count));
}

/// The part of a flattened [rows, columns] matrix that is its given diagonal.
attr::Region diagonal_region(std::int64_t rows, std::int64_t columns, std::int64_t diagonal) {
  diagonal = std::clamp(diagonal, -rows, columns);
  const std::int64_t count = diagonal >= 0 ? std::min(rows, columns - diagonal) : std::min(rows + diagonal, columns);
  return {{diagonal >= 0 ? diagonal : -diagonal * columns}, {count}, {columns + 1}};
}

}  // namespace

Value cat(std::vector<Value> parts, std::int64_t axis) {
  promote_all("cat", parts);
  if (parts[0].rank() == 0) fail("cat", "tensors of rank 0 have no axis to join on; use stack()");
  return std::move(dispatch({OpId::cat, attr::Along{resolve_axis("cat", axis, parts[0].shape)}}, parts)[0]);
}

Value stack(std::vector<Value> parts, std::int64_t axis) {
  promote_all("stack", parts);
  const Shape shape = parts[0].shape;
  const int at = resolve_new_axis("stack", axis, shape);
  for (Value& part : parts) {
    if (part.shape != shape) fail("stack", "the shapes ", shape, " and ", part.shape, " must be equal");
    part = unsqueeze(part, at);
  }
  return cat(std::move(parts), at);
}

Value repeat(const Value& x, const Shape& repeats) {
  if (repeats.size() < x.rank()) fail("repeat", "the counts ", repeats, " must cover every axis of shape ", x.shape);
  Value result = reshape(x, x.shape.replace(0, 0, repeated(repeats.size() - x.rank(), 1)));
  for (int axis = repeats.size() - 1; axis >= 0; --axis) {
    if (repeats[axis] != 1) result = repeat_axis("repeat", result, axis, repeats[axis], false);
  }
  return result;
}

Value repeat_interleave(const Value& x, std::int64_t repeats, std::optional<std::int64_t> axis) {
  const Value source = axis ? at_least_1d(x) : flatten(x, 0, -1);
  return repeat_axis("repeat_interleave", source, resolve_axis("repeat_interleave", axis.value_or(0), source.shape),
                     repeats, true);
}

Value repeat_interleave(const Value& x, const Value& repeats, std::optional<std::int64_t> axis) {
  constexpr const char* who = "repeat_interleave";
  forbid_data_dependent_shape(who);
  const Value source = axis ? at_least_1d(x) : flatten(x, 0, -1);
  const int along = resolve_axis(who, axis.value_or(0), source.shape);
  const Shape one_each{source.shape[along]};
  if (!can_broadcast(repeats.shape, one_each))
    fail(who, "the counts have shape ", repeats.shape, ", and need ", one_each);
  const IntTensor counts = IntTensor(repeats).cast(DType::i64).expand(one_each);
  const IntTensor ends = counts.cumsum(0);
  if (((counts < 0) | (ends < 0)).any().item()) fail(who, "a count is negative, or their sum overflows");
  const Value positions = searchsorted(ends.raw(), iota(repeats, counts.sum().item()), true);
  return select_along(source, along, positions);
}

Value roll(const Value& x, const Axes& shifts, const Axes& axes) {
  if (axes.empty() && shifts.size() == 1) return reshape(roll(flatten(x, 0, -1), shifts, 0), x.shape);
  if (shifts.size() != axes.size()) fail("roll", "the shifts ", shifts, " need an axis each, and got ", axes);
  Value result = at_least_1d(x);
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis("roll", axes[i], x.shape);
    const std::int64_t size = result.shape[axis];
    const std::int64_t shift = size == 0 ? 0 : (shifts[i] % size + size) % size;
    if (shift != 0) result = cat({narrow(result, axis, -shift, shift), narrow(result, axis, 0, size - shift)}, axis);
  }
  return reshape(result, x.shape);
}

Value pad(const Value& x, const Sizes& padding, const PadOptions& options) {
  if (padding.size() % 2 != 0 || std::ssize(padding) / 2 > x.rank()) {
    fail("pad", "got ", padding.size(), " amounts, and needs a pair for each of some last axes of shape ", x.shape);
  }
  if (options.mode != PadMode::constant && options.value.as<bool>())
    fail("pad", "got the value ", options.value, ", which only PadMode::constant takes");
  Value result = x;
  Shape padded = x.shape;
  attr::Region inside = whole_region(x.shape);
  for (std::size_t i = 0; i < padding.size(); i += 2) {
    const int axis = x.rank() - 1 - static_cast<int>(i / 2);
    const std::int64_t size = x.shape[axis];
    const std::int64_t before = std::max<std::int64_t>(padding[i], 0);
    const std::int64_t after = std::max<std::int64_t>(padding[i + 1], 0);
    if (padding[i] < -size || padding[i + 1] - after < before - padding[i] - size) {
      fail("pad", "cannot crop axis ", axis, " of shape ", x.shape, " by ", padding[i], " and ", padding[i + 1]);
    }
    std::vector parts{
        narrow(result, axis, before - padding[i], size + (padding[i] - before) + (padding[i + 1] - after))};
    inside.start[axis] = before;
    inside.shape[axis] = parts[0].shape[axis];
    padded[axis] = checked_add("pad", checked_add("pad", before, after), inside.shape[axis]);
    if (options.mode != PadMode::constant) {
      // As in PyTorch, a circle closes over what cropping has left, and the other modes see the whole axis.
      if (options.mode == PadMode::circular) result = parts[0];
      if (before > 0) parts.insert(parts.begin(), border(result, axis, before, true, options.mode));
      if (after > 0) parts.push_back(border(result, axis, after, false, options.mode));
    }
    result = parts.size() == 1 ? parts[0] : cat(parts, axis);
  }
  if (result.shape == padded) return result;
  return slice_put(expand(as_tensor("pad", options.value, x), padded), inside, result);
}

Value triangle(const Value& x, std::int64_t diagonal, bool lower) {
  if (x.rank() < 2) fail(lower ? "tril" : "triu", "needs at least two axes, and got shape ", x.shape);
  const IntTensor rows = IntTensor(iota(x, x.shape[-2])).unsqueeze(1);
  const IntTensor offsets = IntTensor(iota(x, x.shape[-1])) - rows;
  return where((lower ? offsets <= diagonal : offsets >= diagonal).raw(), x, 0);
}

Value diag(const Value& x, std::int64_t diagonal) {
  if (x.rank() == 2) return slice(flatten(x, 0, 1), diagonal_region(x.shape[0], x.shape[1], diagonal));
  if (x.rank() != 1) fail("diag", "needs a vector or a matrix, and got shape ", x.shape);
  const std::int64_t size = checked_add("diag", x.shape[0], checked_multiply("diag", diagonal, diagonal < 0 ? -1 : 1));
  const Value zeros = filled_view(x, {checked_multiply("diag", size, size)}, 0);
  return reshape(slice_put(zeros, diagonal_region(size, size, diagonal), x), {size, size});
}

}  // namespace kindling::detail
