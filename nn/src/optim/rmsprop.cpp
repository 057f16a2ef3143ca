#include "kindling/optim/rmsprop.hpp"

#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/math.hpp"
#include "src/optim/conversions.hpp"
#include "src/settings.hpp"

namespace kindling::optim {

RMSprop::RMSprop(const Groups& groups, const RMSpropOptions& options)
    : Optimizer("RMSprop", groups, options.lr, options.weight_decay), options_(options) {
  fraction("RMSprop", "alpha", options.alpha);
  not_negative("RMSprop", "eps", options.eps);
  not_negative("RMSprop", "momentum", options.momentum);
  if (options.centered) grad_avg_ = add_state("grad_avg");
  if (options.momentum != 0) momentum_buffer_ = add_state("momentum_buffer");
}

void RMSprop::update(std::span<const Update> updates, const Tensor& lr) {
  const auto average_in = [this](const State<Tensor>& average, const Tensor& sample) {
    Tensor next = lerp(average.value(), sample, 1 - options_.alpha);
    average.assign(next);
    return next;
  };
  for (const Update& update : updates) {
    Tensor gradient = widened(update.gradient);
    if (update.weight_decay != 0) gradient += update.weight_decay * widened(update.parameter);

    Tensor spread = average_in(square_avg_[update.index], square(gradient));
    // Under a steady gradient the two averages meet, and rounding can take their difference below zero.
    if (options_.centered) spread = relu(spread - square(average_in(grad_avg_[update.index], gradient)));
    Tensor direction = gradient / (sqrt(spread) + options_.eps);
    if (options_.momentum != 0) {
      direction += options_.momentum * widened(momentum_buffer_[update.index].value());
      momentum_buffer_[update.index].assign(direction);
    }
    const Tensor next = update.parameter - rate_for(update, lr) * direction;
    update.parameter.assign(next);
  }
}

}  // namespace kindling::optim
