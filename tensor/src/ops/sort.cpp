#include "kindling/detail/building_blocks.hpp"

namespace kindling::detail {
namespace {

Value order_of(const Value& x, int axis, bool descending) {
  return run_op({OpId::argsort, attr::Order{axis, descending}}, at_least_1d(detached(x)));
}

/// The elements of `x` at `index`, and that index, both in `shape`.
ValuePair picked(const Value& x, int axis, const Value& index, const Shape& shape) {
  return {reshape(take_along(at_least_1d(x), axis, index), shape), reshape(index, shape)};
}

}  // namespace

Value argsort(const Value& x, std::int64_t axis, bool descending) {
  return reshape(order_of(x, resolve_axis("argsort", axis, x.shape), descending), x.shape);
}

ValuePair sort(const Value& x, std::int64_t axis, bool descending) {
  const int along = resolve_axis("sort", axis, x.shape);
  return picked(x, along, order_of(x, along, descending), x.shape);
}

ValuePair topk(const Value& x, std::int64_t k, const TopkOptions& options) {
  const int along = resolve_axis("topk", options.dim, x.shape);
  const std::int64_t size = x.rank() == 0 ? 1 : x.shape[along];
  if (k < 0 || k > size) fail("topk", "k is ", k, ", and must be from 0 to ", size, " for shape ", x.shape);
  const Value index = narrow(order_of(x, along, options.largest), along, 0, k);
  return picked(x, along, index, x.rank() == 0 && k == 1 ? x.shape : index.shape);
}

ValuePair median(const Value& x, std::int64_t axis, bool keepdim) {
  const int along = resolve_axis("median", axis, x.shape);
  const Value order = order_of(x, along, false);
  if (order.shape[along] == 0) fail("median", "cannot reduce an empty axis of shape ", x.shape);
  Value index = narrow(order, along, (order.shape[along] - 1) / 2, 1);
  if (kind_of(x.dtype) == Kind::floating) {
    const Value nan = elementwise(OpId::isnan, at_least_1d(detached(x)));
    index = where(reduce(OpId::amax, nan, along, true), reduce(OpId::argmax, nan, along, true), index);
  }
  return picked(x, along, index, reduced_shape(x.shape, {1U << along, keepdim}));
}

Value median(const Value& x) {
  Value middle = median(flatten(x, 0, -1), 0, false).first;
  if (!middle.edge) return middle;
  // As with amax, the elements that tie share the gradient: each is weighted in through a difference that is 0.
  const Value ties = elementwise(OpId::bitwise_and, elementwise(OpId::eq, x, middle), elementwise(OpId::isfinite, x));
  const Value tied = cast(where(ties, x, 0), compute_dtype(x.dtype));
  const Value count = cast(reduce(OpId::sum, ties, {}, false), tied.dtype);
  const Value zero = elementwise(OpId::div, reduce(OpId::sum, elementwise(OpId::sub, tied, detached(tied)), {}, false),
                                 elementwise(OpId::maximum, count, 1));
  const Value shared = elementwise(OpId::add, detached(middle), cast(zero, x.dtype));
  return where(elementwise(OpId::isfinite, middle), shared, middle);
}

Value searchsorted(const Value& sorted, const Value& values, bool right) {
  Value inputs[] = {detached(sorted), sorted.rank() == 1 ? flatten(detached(values), 0, -1) : detached(values)};
  promote_all("searchsorted", inputs);
  const Value found = run_op({OpId::searchsorted, attr::Search{right}}, contiguous(inputs[0]), contiguous(inputs[1]));
  return reshape(found, values.shape);
}

}  // namespace kindling::detail
