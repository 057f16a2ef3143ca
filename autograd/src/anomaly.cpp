#include "src/anomaly.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "kindling/backend.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"

namespace kindling::detail {
namespace {

/// A copy of the text that lasts as long as the process.
const char* interned(const std::string& text) {
  struct Texts {
    std::mutex mutex;
    std::set<std::string> all;
  };
  static auto& texts = *new Texts;
  const std::lock_guard lock(texts.mutex);
  return texts.all.insert(text).first->c_str();
}

bool is_float(const Value& x) { return x.defined() && kind_of(x.dtype) == Kind::floating; }

struct Findings {
  Findings(Inputs values, Device device) : nan(BoolTensor::zeros({}, {.device = device})), infinity(nan) {
    for (Value x : values) {
      if (!is_float(x)) continue;
      if (x.is_scalar) x.backend = &device.backend();
      nan |= isnan(Tensor(x)).any().to_device(device);
      infinity |= isinf(Tensor(x)).any().to_device(device);
    }
  }

  BoolTensor nan, infinity;
};

void check_made(const std::string& who, Inputs inputs, Inputs outputs) {
  const auto output = std::ranges::find_if(outputs, is_float);
  if (output == outputs.end()) return;
  const ModeGuard not_the_checks_too(&Modes::detect_anomaly, false);
  const Device device = output->device().hardware();
  const Findings before(inputs, device);
  const Findings after(outputs, device);
  check((before.nan | ~after.nan).raw(), interned(concat("DetectAnomaly: ", who, " made a NaN")));
  check((before.nan | before.infinity | ~after.infinity).raw(),
        interned(concat("DetectAnomaly: ", who, " made an infinity")));
  if (current_recording() == 0) device.synchronize();
}

Values raw_values(std::span<const Tensor> tensors) {
  Values values;
  for (const Tensor& x : tensors) values.push_back(x.raw());
  return values;
}

}  // namespace

void check_forward(const Op& op, Inputs inputs, Inputs outputs) {
  if (info(op.id).family != Family::view) check_made(concat(op.name(), ", in the forward pass,"), inputs, outputs);
}

void check_backward(const std::string& name, std::span<const Tensor> gradients, std::span<const Tensor> results) {
  check_made(concat("the gradient of ", name, ", in the backward pass,"), raw_values(gradients), raw_values(results));
}

}  // namespace kindling::detail
