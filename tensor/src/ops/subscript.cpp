// `index` and `index_put`. Integers and slices select a region. With tensors, the axes involved are merged into one,
// and the subscript becomes a vector of positions along it, so that one gather or one scatter does the work.

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling {

Index::Index(Dim position) : entry(position) {}
Index::Index(const Slice& slice) : entry(slice) {}
Index::Index(detail::NewAxisTag tag) : entry(tag) {}
Index::Index(detail::EllipsisTag tag) : entry(tag) {}
Index::Index(const IntTensor& positions) : entry(positions.raw()) {}
Index::Index(const BoolTensor& mask) : entry(mask.raw()) {}

namespace detail {
namespace {

/// A tensor in a subscript. Positions cover one axis; a mask covers as many as it has.
struct Picker {
  Value tensor;
  int first;
  int count;

  bool is_mask() const { return tensor.dtype == DType::boolean; }
};

/// A subscript laid over a shape.
struct Subscript {
  Shape shape;           ///< the tensor's, with the new axes inserted
  attr::Region region;   ///< of that shape; whole on the axes that tensors cover
  unsigned dropped = 0;  ///< a bit for each axis that an integer removes
  std::vector<Picker> pickers;

  void add_axis(std::int64_t size, std::int64_t start, std::int64_t count, std::int64_t step) {
    shape.push_back(size);
    region.start.push_back(start);
    region.shape.push_back(count);
    region.step.push_back(count > 1 ? step : 1);
  }
  void add_whole_axis(std::int64_t size) { add_axis(size, 0, size, 1); }

  bool is_whole(int axis) const { return region.shape[axis] == shape[axis] && region.step[axis] == 1; }
  bool is_dropped(int axis) const { return ((dropped >> axis) & 1U) != 0; }
  /// The shape of the region without the dropped axes.
  Shape view_shape() const { return reduced_shape(region.shape, {dropped, false}); }
};

void add_slice(const char* who, Subscript& subscript, const Slice& slice, std::int64_t size) {
  const std::int64_t longest_step = std::max<std::int64_t>(size, 1);
  const std::int64_t step = std::clamp<std::int64_t>(slice.step, -longest_step, longest_step);
  if (step == 0) fail(who, "the step of a slice cannot be 0");
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto bound = [&](std::optional<Dim> given, bool at_low_end) {
    if (!given) return at_low_end ? lowest : lowest + size;
    const std::int64_t position = *given;
    return std::clamp(position < 0 ? position + size : position, lowest, lowest + size);
  };
  const std::int64_t start = bound(slice.start, step > 0);
  const std::int64_t distance = (bound(slice.stop, step < 0) - start) * (step > 0 ? 1 : -1);
  subscript.add_axis(size, start, ceil_div(std::max<std::int64_t>(distance, 0), std::abs(step)), step);
}

int axes_taken(const Index& index) {
  if (const auto* tensor = std::get_if<Value>(&index.entry))
    return tensor->dtype == DType::boolean ? tensor->rank() : 1;
  return std::holds_alternative<Dim>(index.entry) || std::holds_alternative<Slice>(index.entry) ? 1 : 0;
}

Subscript resolve(const char* who, const Shape& shape, const Indices& indices) {
  int spare = shape.size();
  for (const Index& index : indices) spare -= axes_taken(index);
  if (spare < 0) fail(who, "too many indices for shape ", shape, ": they cover ", shape.size() - spare, " axes");

  Subscript subscript;
  int axis = 0;
  bool seen_ellipsis = false;
  for (const Index& index : indices) {
    if (const auto* integer = std::get_if<Dim>(&index.entry)) {
      const std::int64_t position = *integer;
      const std::int64_t size = shape[axis++];
      if (position < -size || position >= size) throw_bad_index(who, position, size);
      subscript.dropped |= 1U << subscript.shape.size();
      subscript.add_axis(size, position < 0 ? position + size : position, 1, 1);
    } else if (const auto* slice = std::get_if<Slice>(&index.entry)) {
      add_slice(who, subscript, *slice, shape[axis++]);
    } else if (const auto* tensor = std::get_if<Value>(&index.entry)) {
      check_usable(who, *tensor);
      const int taken = axes_taken(index);
      const Shape covered = shape.between(axis, axis + taken);
      if (tensor->dtype == DType::boolean && tensor->shape != covered) {
        fail(who, "the mask has shape ", tensor->shape, ", and the axes that it covers in ", shape, " are ", covered);
      }
      subscript.pickers.push_back({*tensor, subscript.shape.size(), std::max(taken, 1)});
      for (const std::int64_t size : taken == 0 ? Shape{1} : covered) subscript.add_whole_axis(size);
      axis += taken;
    } else if (std::holds_alternative<NewAxisTag>(index.entry)) {
      subscript.add_whole_axis(1);
    } else {
      if (std::exchange(seen_ellipsis, true)) fail(who, "a subscript can have only one Ellipsis");
      for (int i = 0; i < spare; ++i) subscript.add_whole_axis(shape[axis++]);
    }
  }
  while (axis < shape.size()) subscript.add_whole_axis(shape[axis++]);
  return subscript;
}

/// A subscript with tensors, as positions along one merged axis.
struct Selection {
  Shape merged;  ///< the tensor's shape with the axes involved made one
  int axis = 0;  ///< that one
  Value positions;
  Shape unmerged;  ///< the shape of what they select, with the tensors' axes where the first tensor stood
  Shape order;     ///< the permutation from there to the result: tensors that stand apart put their axes first
};

/// The merged axes: from the first to the last on which the subscript does anything.
std::pair<int, int> axes_involved(const Subscript& subscript) {
  int low = subscript.pickers.front().first;
  int high = subscript.pickers.back().first + subscript.pickers.back().count;
  for (int axis = 0; axis < subscript.shape.size(); ++axis) {
    if (subscript.is_whole(axis) && !subscript.is_dropped(axis)) continue;
    low = std::min(low, axis);
    high = std::max(high, axis + 1);
  }
  return {low, high};
}

Selection select(const char* who, const Value& x, const Subscript& subscript) {
  const Shape& shape = subscript.shape;
  const attr::Region& region = subscript.region;
  const auto [low, high] = axes_involved(subscript);

  // Each tensor and each slice adds its share to the position. The tensors' shares broadcast into one block of axes.
  std::optional<IntTensor> block;
  std::vector<IntTensor> slices;
  std::optional<int> slices_before_block;
  bool apart = false;
  std::int64_t offset = 0;
  auto picker = subscript.pickers.begin();
  for (int axis = low; axis < high;) {
    const bool is_picked = picker != subscript.pickers.end() && picker->first == axis;
    const int next = axis + (is_picked ? picker->count : 1);
    const std::int64_t stride = shape.between(next, high).numel();
    if (is_picked) {
      IntTensor share(picker->is_mask() ? true_positions(who, flatten(picker->tensor, 0, -1))
                                        : check_index(who, picker->tensor, shape[axis], true));
      if (stride != 1) share *= stride;
      if (block) broadcast_shapes(who, block->shape(), share.shape());
      block = block ? *block + share : share;
      if (share.dim() > 0 && !slices_before_block) slices_before_block = static_cast<int>(slices.size());
      apart |= share.dim() > 0 && slices_before_block != std::ssize(slices);
      ++picker;
    } else {
      offset += region.start[axis] * stride;
      if (!subscript.is_dropped(axis))
        slices.push_back(IntTensor(iota(x, region.shape[axis])) * (region.step[axis] * stride));
    }
    axis = next;
  }

  const int block_axis = slices_before_block.value_or(0);
  const int block_rank = block->dim();
  slices.insert(slices.begin() + block_axis, offset == 0 ? *block : *block + offset);
  IntTensor positions = slices[0];
  for (const IntTensor& share : std::span(slices).subspan(1)) {
    positions = positions.reshape(repeated(share.dim(), 1).replace(0, 0, positions.shape())) + share;
  }

  Selection selection{shape.replace(low, high, {shape.between(low, high).numel()}),
                      low,
                      positions.flatten().raw(),
                      shape.replace(low, high, positions.shape()),
                      {}};
  for (int axis = 0; axis < selection.unmerged.size(); ++axis) selection.order.push_back(axis);
  std::int64_t* block_start = selection.order.begin() + low + block_axis;
  if (apart) std::rotate(selection.order.begin(), block_start, block_start + block_rank);
  return selection;
}

Value with_shape(const Value& x, const Shape& shape) { return x.shape == shape ? x : reshape(x, shape); }

/// `values` expanded to `shape`. As in PyTorch, surplus leading axes of size 1 do no harm.
Value fitted(const Value& values, const Shape& shape) {
  Shape own = values.shape;
  while (own.size() > shape.size() && own[0] == 1) own = own.between(1, own.size());
  if (!can_broadcast(own, shape))
    fail("index_put", "cannot broadcast the values ", values.shape, " to the selected ", shape);
  return own == shape ? with_shape(values, own) : expand(with_shape(values, own), shape);
}

Value added(const Value& a, const Value& b) {
  return elementwise(a.dtype == DType::boolean ? OpId::bitwise_or : OpId::add, a, b);
}

/// Whether the subscript's only tensor is a mask, and the values are the same for every position that it picks. Then
/// there is no need to count those positions, and `compile` can follow.
bool is_masked_fill(const Subscript& subscript, const Value& values) {
  if (subscript.pickers.size() != 1 || !subscript.pickers[0].is_mask()) return false;
  int later = 0;
  for (int axis = subscript.pickers[0].first + subscript.pickers[0].count; axis < subscript.shape.size(); ++axis) {
    later += subscript.is_dropped(axis) ? 0 : 1;
  }
  return values.shape.between(0, std::max(values.rank() - later, 0)).numel() == 1;
}

/// The new elements of the subscript's region, which holds `old`.
Value filled_region(const Subscript& subscript, const Value& old, const Value& values, bool accumulate) {
  const Value view = with_shape(old, subscript.view_shape());
  Value fresh = fitted(values, view.shape);
  if (accumulate) fresh = added(view, fresh);
  fresh = with_shape(fresh, old.shape);
  if (subscript.pickers.empty()) return fresh;
  const auto& [mask, first, count] = subscript.pickers[0];
  return where(
      reshape(mask, repeated(old.rank(), 1).replace(first, first + count, old.shape.between(first, first + count))),
      fresh, old);
}

}  // namespace

Value index(const Value& x, const Indices& indices) {
  check_usable("index", x);
  const Subscript subscript = resolve("index", x.shape, indices);
  if (subscript.pickers.empty()) {
    return with_shape(slice(with_shape(x, subscript.shape), subscript.region), subscript.view_shape());
  }
  const auto [merged, axis, positions, unmerged, order] = select("index", x, subscript);
  const Value result = with_shape(select_along(with_shape(x, merged), axis, positions), unmerged);
  return std::ranges::is_sorted(order) ? result : permute(result, order);
}

Value index_put(const Value& x, const Indices& indices, Operand values, bool accumulate) {
  check_usable("index_put", x);
  const Subscript subscript = resolve("index_put", x.shape, indices);
  const Value given = as_tensor("index_put", std::move(values), x);
  if (subscript.pickers.empty() || is_masked_fill(subscript, given)) {
    const Value target = with_shape(x, subscript.shape);
    const Value region = filled_region(subscript, slice(target, subscript.region), given, accumulate);
    return with_shape(slice_put(target, subscript.region, region), x.shape);
  }
  const auto [merged, axis, positions, unmerged, order] = select("index_put", x, subscript);
  Shape selected;
  for (const std::int64_t from : order) selected.push_back(unmerged[from]);
  const Value places = spread_along(positions, merged, axis);
  const Value source = reshape(permute(fitted(given, selected), inverse_order(order)), places.shape);
  const Op op{accumulate ? OpId::scatter_add : OpId::scatter, attr::Along{axis}};
  return with_shape(run_op(op, with_shape(x, merged), places, source), x.shape);
}

}  // namespace detail
}  // namespace kindling
