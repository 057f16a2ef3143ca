#include "kindling/optim/adagrad.hpp"

#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/math.hpp"
#include "src/optim/conversions.hpp"
#include "src/settings.hpp"

namespace kindling::optim {

Adagrad::Adagrad(const Groups& groups, const AdagradOptions& options)
    : Optimizer("Adagrad", groups, options.lr, options.weight_decay), options_(options) {
  not_negative("Adagrad", "lr_decay", options.lr_decay);
  not_negative("Adagrad", "initial_accumulator_value", options.initial_accumulator_value);
  not_negative("Adagrad", "eps", options.eps);
  for (const State<Tensor>& sum : sum_) sum.assign(sum.value() + options.initial_accumulator_value);
  if (options.lr_decay != 0) step_ = add_counter("step");
}

void Adagrad::update(std::span<const Update> updates, const Tensor& lr) {
  for (const Update& update : updates) {
    Tensor rate = rate_for(update, lr);
    if (options_.lr_decay != 0) {
      const State<IntTensor>& step = step_[update.index];
      rate /= 1 + options_.lr_decay * step.value().to_float(rate.dtype());
      step.assign(step.value() + 1);
    }
    Tensor gradient = widened(update.gradient);
    if (update.weight_decay != 0) gradient += update.weight_decay * widened(update.parameter);
    const Tensor sum = sum_[update.index].value() + square(gradient);
    sum_[update.index].assign(sum);
    const Tensor next = update.parameter - rate * gradient / (sqrt(sum) + options_.eps);
    update.parameter.assign(next);
  }
}

}  // namespace kindling::optim
