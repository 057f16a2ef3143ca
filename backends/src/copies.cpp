#include "src/copies.hpp"

#include <cmath>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

Value part_of(Value x, const attr::Region& region) {
  static_cast<Layout&>(x) = slice_layout(x, region);
  return x;
}

}  // namespace

bool run_copies(const Op& op, Inputs inputs, Inputs outputs, bool failure_may_be_pending, StridedCopy copy) {
  const auto put = [&](const Value& from, const Value& to, bool is_write = false) {
    if (to.numel() > 0) copy(from, to, is_write);
    return true;
  };
  const auto start_from_first_input = [&] {
    if (outputs[0].storage != inputs[0].storage) put(inputs[0], outputs[0]);
  };
  const auto fill = [&](Scalar value) { return put(make_scalar(op.name(), value, outputs[0].dtype), outputs[0]); };

  switch (op.id) {
    case OpId::copy:
    case OpId::full: return put(inputs[0], outputs[0]);
    case OpId::assign:
      if (failure_may_be_pending) start_from_first_input();
      return put(inputs[1], outputs[0], true);
    case OpId::slice_put:
      start_from_first_input();
      return put(inputs[1], part_of(outputs[0], op.get<attr::Region>()), op.writes_state);
    case OpId::scatter:
    case OpId::scatter_add: start_from_first_input(); return inputs[1].numel() == 0;
    case OpId::cat: {
      const int axis = op.get<attr::Along>().axis;
      for (std::int64_t start = 0; const Value& part : inputs) {
        put(part, part_of(outputs[0], region_along(outputs[0].shape, axis, start, part.shape[axis])));
        start += part.shape[axis];
      }
      return true;
    }
    // What is left when there is nothing to add up.
    case OpId::sum:
    case OpId::matmul:
    case OpId::hamming_distance: return inputs[0].numel() == 0 && fill(0);
    case OpId::prod: return inputs[0].numel() == 0 && fill(1);
    case OpId::mean: return inputs[0].numel() == 0 && fill(NAN);
    case OpId::check: return inputs[0].numel() == 0;
    default: return false;
  }
}

}  // namespace kindling::detail
