#include "kindling/detail/building_blocks.hpp"

namespace kindling::detail {

Value reduce(OpId id, const Value& x, const Axes& axes, bool keepdim) {
  return run_op({id, attr::Reduction{resolve_axes(name_of(id), axes, x.shape), keepdim}}, x);
}

Value arg_reduce(OpId id, const Value& x, std::optional<std::int64_t> axis, bool keepdim) {
  if (axis) return reduce(id, x, *axis, keepdim);
  return reduce(id, flatten(detached(x), 0, -1), 0, false);
}

ValuePair extreme(OpId id, const Value& x, std::int64_t axis, bool keepdim) {
  const char* who = id == OpId::argmax ? "max" : "min";
  const int along = resolve_axis(who, axis, x.shape);
  const Value source = at_least_1d(x);
  if (source.shape[along] == 0) fail(who, "cannot reduce an empty axis of shape ", x.shape);
  const Value index = reduce(id, source, along, true);
  const Shape shape = reduced_shape(x.shape, {1U << along, keepdim});
  return {reshape(take_along(source, along, index), shape), reshape(index, shape)};
}

Value any_or_all(bool all, const Value& x, const Axes& axes, bool keepdim) {
  const Value truth = cast(x, DType::boolean);
  const attr::Reduction reduction{resolve_axes(all ? "all" : "any", axes, x.shape), keepdim};
  if (x.numel() == 0) return full_like(truth, reduced_shape(x.shape, reduction), all);
  return run_op({all ? OpId::amin : OpId::amax, reduction}, truth);
}

Value scan(OpId id, const Value& x, std::int64_t axis) {
  const Value result = run_op({id, attr::Along{resolve_axis(name_of(id), axis, x.shape)}}, at_least_1d(x));
  return x.rank() == 0 ? reshape(result, {}) : result;
}

Value sum_to(const Value& x, const Shape& shape) {
  if (x.shape == shape) return x;
  unsigned axes = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int from_back = axis - x.rank();
    if (-from_back > shape.size() || shape[from_back] != x.shape[axis]) axes |= 1U << axis;
  }
  if (reduced_count(x.shape, {axes, false}) == 1) return reshape(x, shape);
  const Value sums = run_op({OpId::sum, attr::Reduction{axes, false}}, x);
  return sums.shape == shape ? sums : reshape(sums, shape);
}

}  // namespace kindling::detail
