#include "kindling/hardware.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/interceptor.hpp"

namespace kindling {
namespace {

Value contiguous_on_own_hardware(const Value& x) {
  return x.is_contiguous() ? x : x.backend->hardware().run(OpId::copy, {&x, 1})[0];
}

/// Copies `x` to other hardware; between two GPUs, by way of the host.
Value transfer(const Value& x, Hardware& to) {
  Hardware& from = x.backend->hardware();
  const Value source = contiguous_on_own_hardware(x);
  Value result;
  static_cast<Layout&>(result) = Layout::dense(x.shape, x.dtype);
  result.storage = to.allocate(x.bytes());
  result.backend = &to;
  if (from.is_host()) {
    to.copy(result.data(), source.data(), x.bytes(), Transfer::to_device);
  } else if (to.is_host()) {
    from.copy(result.data(), source.data(), x.bytes(), Transfer::to_host);
  } else {
    return transfer(transfer(source, Device::cpu().backend().hardware()), to);
  }
  return result;
}

Layout permuted(const Layout& layout, const Shape& order) {
  Layout result = layout;
  for (int axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = layout.shape[order[axis]];
    result.strides[axis] = layout.strides[order[axis]];
  }
  return result;
}

/// The order of axes in which the dense operands of this shape lie in memory, if they agree on another than row-major.
std::optional<Shape> shared_order(std::span<const Value> operands, const Shape& shape) {
  std::optional<Shape> shared;
  for (const Value& x : operands) {
    if (x.shape != shape || (shared && permuted(x, *shared).is_contiguous())) continue;
    if (x.is_contiguous()) return std::nullopt;
    Shape order = shape;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::int64_t axis) { return std::pair(-x.strides[axis], axis); });
    if (!permuted(x, order).is_contiguous()) continue;
    if (shared) return std::nullopt;
    shared = order;
  }
  return shared;
}

/// Runs an elementwise op in its operands' order, so that an image that has its channels last keeps them so.
Values run_in_order(Hardware& hardware, const Op& op, std::span<const Value> operands, const Shape& shape,
                    const Shape& order) {
  detail::SmallVector<Value, 3> inputs(operands.begin(), operands.end());
  for (Value& x : inputs) {
    if (!x.is_scalar)
      static_cast<Layout&>(x) = permuted({shape, detail::broadcast_strides(x, shape), x.dtype, x.offset}, order);
  }
  Values outputs = hardware.run(op, inputs);
  static_cast<Layout&>(outputs[0]) = permuted(outputs[0], detail::inverse_order(order));
  return outputs;
}

}  // namespace

Values Hardware::run(const Op& op, std::span<const Value> inputs) {
  Values outputs = detail::infer(op, inputs);
  for (Value& output : outputs) output.backend = this;

  const detail::Family family = detail::info(op.id).family;
  if (family == detail::Family::elementwise && outputs[0].rank() > 1 && op.id != OpId::copy) {
    const Shape& shape = outputs[0].shape;
    if (const auto order = shared_order(inputs, shape)) outputs = run_in_order(*this, op, inputs, shape, *order);
    if (outputs[0].storage) return outputs;
  }
  if (family == detail::Family::view) {
    if (outputs.empty()) {
      outputs = run(op, run(OpId::copy, inputs));
      return outputs;  // Returning only this one object lets it be built in place.
    }
    outputs[0].storage = inputs[0].storage;
    // A plan runs on one piece of hardware and brings there whatever it needs, so placeholders need no moving.
    if (op.id == OpId::to_device && inputs[0].storage->recording == 0) {
      const detail::Unintercepted now;
      Hardware& target = op.get<attr::ToDevice>().device.backend().hardware();
      if (&target != &inputs[0].backend->hardware()) outputs[0] = transfer(inputs[0], target);
    }
    return outputs;
  }

  if (detail::lacks_kernel(*this, op, inputs))
    detail::fail(op.name(), name(), " has no kernel for ", inputs[0].dtype, "; run its decomposition");
  if (detail::current_recording() != 0) {
    detail::Interceptor::current()->record(op, inputs, outputs);
    return outputs;
  }
  bool has_work = outputs.empty();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool in_place = op.writes_state && !inputs[i].storage->is_shared();
    outputs[i].storage = in_place ? inputs[i].storage : allocate(outputs[i].bytes());
    has_work |= outputs[i].storage->bytes > 0;
  }
  if (has_work) execute(op, inputs, outputs);
  return outputs;
}

}  // namespace kindling
