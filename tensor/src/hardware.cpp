#include "kindling/detail/hardware.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/interceptor.hpp"

namespace kindling::detail {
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

/// Runs an elementwise op in its operands' order, so that an image that has its channels last keeps them so. If they
/// share none, it leaves the output without storage.
[[gnu::noinline]] void run_in_shared_order(Hardware& hardware, const Op& op, std::span<const Value> operands,
                                           Values& outputs) {
  const Shape& shape = outputs[0].shape;
  const std::optional<Shape> order = shared_order(operands, shape);
  if (!order) return;
  SmallVector<Value, 3> inputs(operands.begin(), operands.end());
  for (Value& x : inputs) {
    if (!x.is_scalar)
      static_cast<Layout&>(x) = permuted({shape, broadcast_strides(x, shape), x.dtype, x.offset}, *order);
  }
  outputs = hardware.run(op, inputs);
  static_cast<Layout&>(outputs[0]) = permuted(outputs[0], inverse_order(*order));
}

/// Gives a view its storage: that of `x`, or of a copy if the op's rule found no layout or the hardware changes.
[[gnu::noinline]] void make_view(Hardware& hardware, const Op& op, const Value& x, Values& outputs) {
  if (outputs.empty()) {
    outputs = hardware.run(op, hardware.run(OpId::copy, {&x, 1}));
    return;
  }
  outputs[0].storage = x.storage;
  // A plan runs on one piece of hardware and brings there whatever it needs, so placeholders need no moving.
  if (op.id == OpId::to_device && x.storage->recording == 0) {
    const Unintercepted now;
    Hardware& target = op.get<attr::ToDevice>().device.backend().hardware();
    if (&target != &x.backend->hardware()) outputs[0] = transfer(x, target);
  }
}

}  // namespace

Values Hardware::run(const Op& op, std::span<const Value> inputs) {
  Values outputs = infer(op, inputs);
  for (Value& output : outputs) output.backend = this;

  const Family family = info(op.id).family;
  if (family == Family::elementwise && outputs[0].rank() > 1 && op.id != OpId::copy) {
    run_in_shared_order(*this, op, inputs, outputs);
    if (outputs[0].storage) return outputs;
  }
  if (family == Family::view) {
    make_view(*this, op, inputs[0], outputs);
    return outputs;
  }

  if (lacks_kernel(*this, op, inputs))
    fail(op.name(), name(), " has no kernel for ", inputs[0].dtype, "; run its decomposition");
  if (current_recording() != 0) {
    Interceptor::current()->record(op, inputs, outputs);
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

}  // namespace kindling::detail
