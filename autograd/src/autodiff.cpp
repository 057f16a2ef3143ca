#include "kindling/autodiff.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "kindling/backend.hpp"
#include "kindling/modes.hpp"
#include "src/anomaly.hpp"
#include "src/op_node.hpp"

namespace kindling {
namespace {

bool tracks(std::span<const Value> inputs, std::span<const Value> outputs) {
  return std::ranges::any_of(inputs, [](const Value& x) { return static_cast<bool>(x.edge); }) &&
         std::ranges::any_of(outputs, [](const Value& y) { return kind_of(y.dtype) == Kind::floating; }) &&
         is_grad_enabled();
}

/// Adds gradients to any backend. It knows no hardware, and no op by name.
class Autodiff final : public Decorator {
 public:
  explicit Autodiff(Device inner) : Decorator(inner, true) {}

  std::string name() const override { return "autodiff(" + inner().name() + ")"; }

  Values run(const Op& op, std::span<const Value> inputs) override {
    Values outputs = inner().run(op, inputs);
    if (tracks(inputs, outputs)) detail::attach_node(*this, op, inputs, outputs);  // never true of int or bool work
    if (detail::thread_modes().detect_anomaly) detail::check_forward(op, inputs, outputs);
    return outputs;
  }

  detail::Ref<detail::Node> new_leaf(detail::Node::Role role) override { return detail::make_leaf(role); }
};

}  // namespace

Device autodiff(Device inner) {
  if (inner.is_autodiff()) return inner;
  struct Registry {
    std::mutex mutex;
    std::map<const Backend*, Device> devices;
  };
  static auto& registry = *new Registry;  // never destroyed, like the backends themselves
  const std::lock_guard lock(registry.mutex);
  if (!registry.devices.contains(&inner.backend()))
    registry.devices.emplace(&inner.backend(), Device(std::make_shared<Autodiff>(inner)));
  return registry.devices.at(&inner.backend());
}

}  // namespace kindling
