// Reading, writing and counting by tensors of positions.

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/ops.hpp"

namespace kindling {
namespace detail {

Value gather(const Value& x, std::int64_t axis, const Value& index) {
  const int along = resolve_axis("gather", axis, x.shape);
  const Value source = at_least_1d(x);
  const Value result = take_along(source, along, check_index("gather", at_least_1d(index), source.shape[along]));
  return index.rank() == 0 ? reshape(result, {}) : result;
}

Value index_select(const Value& x, std::int64_t axis, const Value& index) {
  const int along = resolve_axis("index_select", axis, x.shape);
  if (index.rank() > 1) fail("index_select", "the index has shape ", index.shape, ", and must be a vector");
  const Value source = at_least_1d(x);
  const Value result = select_along(source, along, check_index("index_select", index, source.shape[along]));
  return x.rank() == 0 && index.numel() == 1 ? reshape(result, {}) : result;
}

Value scatter(OpId id, const Value& x, std::int64_t axis, const Value& index, Operand source) {
  const char* who = name_of(id).data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
  const int along = resolve_axis(who, axis, x.shape);
  const Value target = at_least_1d(x);
  const Value positions = check_index(who, at_least_1d(index), target.shape[along]);
  Value values = as_tensor(who, std::move(source), x);
  if (values.rank() == 0) values = expand(values, positions.shape);
  if (values.rank() != positions.rank() || !std::ranges::equal(positions.shape, values.shape, std::less_equal())) {
    fail(who, "the source ", values.shape, " must be at least as large as the index ", index.shape, " on every axis");
  }
  if (values.shape != positions.shape) values = slice(values, whole_region(positions.shape));
  const Value result = run_op({id, attr::Along{along}}, target, positions, values);
  return x.rank() == 0 ? reshape(result, {}) : result;
}

Value true_positions(std::string_view who, const Value& mask) {
  forbid_data_dependent_shape(who);
  const IntTensor so_far = BoolTensor(mask).cumsum(0);
  const std::int64_t count = so_far.numel() == 0 ? 0 : so_far[-1].item();
  return searchsorted(so_far.raw(), iota(mask, count), true);
}

Value nonzero(const Value& x) {
  IntTensor flat(true_positions("nonzero", flatten(cast(x, DType::boolean), 0, -1)));
  if (x.rank() == 0 || flat.numel() == 0) return full_like(flat.raw(), {flat.numel(), x.rank()}, 0);
  std::vector<IntTensor> columns(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    columns[axis] = flat % x.shape[axis];
    flat /= x.shape[axis];
  }
  columns[0] = flat;
  return kindling::stack(columns, 1).raw();
}

Value masked_select(const Value& x, const Value& mask) {
  const Shape shape = broadcast_shapes("masked_select", x.shape, mask.shape);
  const Value positions = true_positions("masked_select", flatten(expand(mask, shape), 0, -1));
  return select_along(flatten(expand(x, shape), 0, -1), 0, positions);
}

namespace {

/// Adds each weight to the bin that `x` names.
Value fill_bins(const IntTensor& x, const Value& weights, std::int64_t minlength) {
  forbid_data_dependent_shape("bincount");
  if (x.dim() != 1 || weights.shape != x.shape()) {
    fail("bincount", "needs a vector, and weights of its shape; got ", x.shape(), " and ", weights.shape);
  }
  if (minlength < 0) fail("bincount", "minlength is ", minlength, ", and must not be negative");
  const IntTensor bins = x.cast(DType::i64);
  if (x.numel() > 0 && bins.min().item() < 0) fail("bincount", "the value ", bins.min().item(), " is negative");
  const std::int64_t length = x.numel() == 0 ? 0 : checked_add("bincount", bins.max().item(), 1);
  return run_op({OpId::scatter_add, attr::Along{0}}, full_like(weights, {std::max(length, minlength)}, 0), bins.raw(),
                weights);
}

}  // namespace
}  // namespace detail

IntTensor one_hot(const IntTensor& labels, Dim classes) {
  if (classes < -1) detail::fail("one_hot", "the number of classes is ", classes, "; give one, or -1 to infer it");
  if (classes == -1) {
    detail::forbid_while_recording("one_hot", "a shape that depends on the data is not possible", "give the classes");
    if (labels.numel() == 0) detail::fail("one_hot", "cannot infer the number of classes from no labels");
    classes = detail::checked_add("one_hot", std::max<std::int64_t>(labels.max().item(), 0), 1);
  }
  const IntTensor checked(detail::check_index("one_hot", labels.raw(), classes));
  return (checked.unsqueeze(-1) == IntTensor(detail::iota(labels.raw(), classes))).to_int();
}

IntTensor bincount(const IntTensor& x, Dim minlength) {
  return IntTensor(
      detail::fill_bins(x, IntTensor::ones({}, {.device = x.device()}).expand(x.shape()).raw(), minlength));
}

Tensor bincount(const IntTensor& x, const Tensor& weights, Dim minlength) {
  return Tensor(detail::fill_bins(x, weights.raw(), minlength));
}

}  // namespace kindling
