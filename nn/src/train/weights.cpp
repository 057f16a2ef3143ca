#include "src/train/weights.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "kindling/detail/cell.hpp"
#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/ops.hpp"
#include "kindling/train/early_stopping.hpp"
#include "src/slots.hpp"

namespace kindling::train {
namespace {

bool holds_weights(const CheckpointPart& part) {
  detail::Slots slots;
  part.add_to(slots);
  if (slots.modules.empty()) return slots.has_loose_weights;
  const nn::Module* module = slots.modules[0].second;
  return dynamic_cast<const Metric*>(module) == nullptr && dynamic_cast<const EarlyStopping*>(module) == nullptr;
}

/// The part's name, if it is an optimizer.
std::optional<std::string> optimizer_name(const CheckpointPart& part) {
  detail::Slots slots;
  part.add_to(slots);
  if (slots.optimizers.empty()) return std::nullopt;
  return slots.optimizers[0].first;
}

/// Whether a cell of this name is a running statistic or an optimizer's, which no NaN or infinity ever leaves.
bool accumulates(std::string_view name, const Checkpoint& parts) {
  if (name.substr(name.rfind('.') + 1).starts_with("running_")) return true;
  return std::ranges::any_of(parts, [name](const CheckpointPart& part) {
    const auto optimizer = optimizer_name(part);
    return optimizer && name.starts_with(*optimizer + '.');
  });
}

}  // namespace

Checkpoint weights_of(const nn::Module& model, const Checkpoint& parts) {
  Checkpoint weights = {{"model", model}};
  std::ranges::copy_if(parts, std::back_inserter(weights), holds_weights);
  return weights;
}

FiniteCheck::FiniteCheck(Checkpoint parts, const Metrics& metrics) : parts_(std::move(parts)) {
  std::erase_if(parts_, [](const CheckpointPart& part) { return !holds_weights(part) && !optimizer_name(part); });
  for (const Metric& metric : metrics) {  // which a model may have among its fields
    for (const State<Tensor>& total : metric.totals()) unwatched_.insert(total.cell().get());
  }
  for_each([&](const std::string& name, const void* cell, const Tensor& x) {
    const bool has_infinity = isinf(x).any().item();
    const bool has_nan = isnan(x).any().item();
    if ((has_infinity || has_nan) && accumulates(name, parts_)) {
      detail::fail("fit", detail::printable(name), " is NaN or infinite already, as a run that diverged may leave it; ",
                   "load a checkpoint, or make the model and the optimizer anew");
    }
    if (has_infinity) may_be_infinite_.insert(cell);
    if (has_nan) unwatched_.insert(cell);
  });
}

void FiniteCheck::for_each(const std::function<void(const std::string&, const void*, const Tensor&)>& visit) const {
  const detail::Slots slots = detail::slots_of(parts_, "fit");
  for (const detail::TensorSlot& slot : slots.tensors) {
    const bool is_frozen = static_cast<bool>(static_cast<const detail::Cell*>(slot.cell)->frozen);
    if (kind_of(slot.value.dtype) == Kind::floating && !is_frozen && !unwatched_.contains(slot.cell))
      visit(slot.name, slot.cell, Tensor(slot.value));
  }
}

std::string FiniteCheck::first_fault() const {
  std::vector<std::pair<std::string, BoolTensor>> verdicts;
  BoolTensor all_are_sound;  // so that a GPU is waited for once
  for_each([&](const std::string& name, const void* cell, const Tensor& x) {
    const BoolTensor is_sound = (may_be_infinite_.contains(cell) ? ~isnan(x) : isfinite(x)).all();
    all_are_sound = verdicts.empty() ? is_sound : all_are_sound & is_sound.to_device(all_are_sound.device());
    verdicts.emplace_back(name, is_sound);
  });
  if (verdicts.empty() || all_are_sound.item()) return {};
  return std::ranges::find_if(verdicts, [](const auto& verdict) { return !verdict.second.item(); })->first;
}

}  // namespace kindling::train
