#include "kindling/optim/sgd.hpp"

#include "kindling/detail/fail.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"
#include "src/settings.hpp"

namespace kindling::optim {

SGD::SGD(const Groups& groups, const SGDOptions& options)
    : Optimizer("SGD", groups, options.lr, options.weight_decay), options_(options) {
  not_negative("SGD", "momentum", options.momentum);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    detail::fail("SGD", "nesterov needs a momentum above 0, and no dampening");
  }
  if (options.momentum != 0) momentum_buffer_ = add_state("momentum_buffer");
  if (options.momentum != 0 && options.dampening != 0) step_ = add_counter("step");
}

Tensor SGD::with_momentum(std::size_t index, const Tensor& gradient) const {
  Tensor fresh = gradient;
  if (options_.dampening != 0) {  // As in PyTorch, the first gradient is not damped.
    fresh = where(step_[index].value() == 0, gradient, (1 - options_.dampening) * gradient);
    step_[index].assign(step_[index].value() + 1);
  }
  const Tensor velocity = options_.momentum * momentum_buffer_[index].value() + fresh;
  momentum_buffer_[index].assign(velocity);
  return options_.nesterov ? gradient + options_.momentum * velocity : velocity;
}

void SGD::update(std::span<const Update> updates, const Tensor& lr) {
  for (const Update& update : updates) {
    Tensor direction = update.gradient;
    if (update.weight_decay != 0) direction += update.weight_decay * update.parameter;
    if (options_.momentum != 0) direction = with_momentum(update.index, direction);
    const Tensor next = update.parameter - rate_for(update, lr) * direction;
    update.parameter.assign(next);
  }
}

}  // namespace kindling::optim
