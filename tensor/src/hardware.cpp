#include "kindling/hardware.hpp"

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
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

}  // namespace

Values Hardware::run(const Op& op, std::span<const Value> inputs) {
  Values outputs = detail::infer(op, inputs);
  for (Value& output : outputs) output.backend = this;

  if (detail::info(op.id).family == detail::Family::view) {
    if (outputs.empty()) return run(op, run(OpId::copy, inputs));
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
