#include "kindling/optim/plateau.hpp"

#include <algorithm>
#include <limits>

#include "kindling/detail/interceptor.hpp"
#include "src/settings.hpp"

namespace kindling::optim {
namespace {

constexpr std::string_view plateau_name = "ReduceLROnPlateau";

Tensor real(double value) { return Tensor::full({}, value, {.dtype = DType::f64}); }

/// The sign of a change for the better.
double better(PlateauMode mode) { return mode == PlateauMode::min ? -1 : 1; }

}  // namespace

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : optimizer_(&optimizer),
      options_(options),
      best_(real(-better(options.mode) * std::numeric_limits<double>::infinity())),
      num_bad_epochs_(IntTensor::zeros({})),
      cooldown_counter_(IntTensor::zeros({})) {
  if (!(options.factor >= 0 && options.factor < 1))
    detail::fail(plateau_name, "factor is ", options.factor, ", and must be at least 0 and less than 1");
  at_least(0, plateau_name, "patience", options.patience);
  not_negative(plateau_name, "threshold", options.threshold);
  at_least(0, plateau_name, "cooldown", options.cooldown);
  not_negative(plateau_name, "min_lr", options.min_lr);
  not_negative(plateau_name, "eps", options.eps);
}

bool ReduceLROnPlateau::improves(double metric) const {
  const double best = best_.value().item();
  const bool relative = options_.threshold_mode == ThresholdMode::rel && std::isfinite(best);
  return better(options_.mode) * (metric - best) > options_.threshold * (relative ? std::abs(best) : 1);
}

void ReduceLROnPlateau::step(double metric) {
  detail::forbid_while_recording(plateau_name, "cannot step", "call it between the calls of the compiled function");
  const bool improved = improves(metric);
  std::int64_t cooldown = cooldown_counter_.value().item();
  std::int64_t bad_epochs = improved || cooldown > 0 ? 0 : num_bad_epochs_.value().item() + 1;
  if (cooldown > 0) --cooldown;

  if (bad_epochs > options_.patience) {
    const double lr = optimizer_->lr();
    const double lower = std::max(lr * options_.factor, options_.min_lr);
    if (lr - lower > options_.eps) optimizer_->set_lr(lower);
    cooldown = options_.cooldown;
    bad_epochs = 0;
  }
  if (improved) best_.assign(real(metric));
  num_bad_epochs_.assign(IntTensor::full({}, bad_epochs));
  cooldown_counter_.assign(IntTensor::full({}, cooldown));
}

NamedStates ReduceLROnPlateau::named_states() const {
  return {{"best", best_}, {"num_bad_epochs", num_bad_epochs_}, {"cooldown_counter", cooldown_counter_}};
}

}  // namespace kindling::optim
