#include "kindling/train/early_stopping.hpp"

#include <limits>

#include "src/settings.hpp"

namespace kindling::train {
namespace {

Tensor real(double value) { return Tensor::full({}, value, {.dtype = DType::f64}); }

}  // namespace

EarlyStopping::EarlyStopping(const EarlyStoppingOptions& options)
    : options_(options),
      best_(real((options.maximize ? -1 : 1) * std::numeric_limits<double>::infinity())),
      mark_(best_.value()),
      waited_(IntTensor::zeros({})) {
  at_least(0, "EarlyStopping", "patience", options.patience);
  not_negative("EarlyStopping", "min_delta", options.min_delta);
}

bool EarlyStopping::step(double metric) {
  const auto gain_over = [&](const State<Tensor>& old) {
    return (options_.maximize ? 1 : -1) * (metric - old.value().item());
  };
  const bool is_best = gain_over(best_) > 0;
  const bool is_progress = gain_over(mark_) > options_.min_delta;
  if (is_best) best_.assign(real(metric));
  if (is_progress) mark_.assign(real(metric));
  waited_.assign(IntTensor::full({}, is_progress ? 0 : waited_.value().item() + 1));
  return is_best;
}

bool EarlyStopping::should_stop() const { return waited_.value().item() > options_.patience; }

void EarlyStopping::visit_fields(detail::FieldVisitor& visitor) const {
  visitor.fields("best, mark, waited", best_, mark_, waited_);
}

}  // namespace kindling::train
