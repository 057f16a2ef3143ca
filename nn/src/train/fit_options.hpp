#pragma once

// What `fit` works out from its options before it trains, so that a mistake in them costs no epoch.

#include <algorithm>
#include <string>
#include <vector>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/train/fit.hpp"
#include "src/settings.hpp"
#include "src/train/traits.hpp"

namespace kindling::train {

inline void check_options(const data::LoaderBase& loader, const FitOptions& options) {
  using detail::fail;
  at_least(0, "fit", "epochs", options.epochs);
  at_least(0, "fit", "save_every", options.save_every);
  if (options.patience) at_least(0, "fit", "patience", *options.patience);
  if (options.save_every > 0 && options.folder.empty()) fail("fit", "save_every needs a folder to save in");
  if (loader.size() == 0) fail("fit", "the loader has no batches");
  if (options.validation == &loader) fail("fit", "validation needs a loader of its own");
  if (options.validation != nullptr && options.validation->size() == 0)
    fail("fit", "the validation loader has no batches");
  for (const CheckpointPart& part : options.parts) {
    if (const std::string shown = detail::printable(part.name()); shown != part.name())
      fail("fit", "a part cannot be named ", shown, ": a name is UTF-8, with no control characters");
  }

  const data::Shard own = options.group != nullptr ? options.group->shard() : data::Shard{};
  const auto check_shard = [&](const char* which, data::Shard shard, const char* or_else) {
    if (shard == own) return;
    fail("fit", "the ", which, " has shard ", shard.index, " of ", shard.count, ", and this is process ", own.index,
         " of ", own.count, "; give fit {.group = &group}, and that loader {.shard = group.shard()}", or_else);
  };
  check_shard("loader", loader.options().shard, "");
  if (options.validation != nullptr && options.validation->options().shard.count > 1)
    check_shard("validation loader", options.validation->options().shard, " or no shard");
}

/// `loss`, then `others`. Throws if two readings would have one name.
inline Metrics with_loss(Metric& loss, const Metrics& others) {
  Metrics all = {loss};
  for (Metric& metric : others) {
    const auto has_its_name = [&](const Metric& other) { return other.name() == metric.name(); };
    if (std::ranges::any_of(all, has_its_name) || metric.name().starts_with(validation_prefix)) {
      detail::fail("fit", "a metric cannot be named ", detail::printable(metric.name()),
                   ": each needs a name of its own, which is not loss and does not start with ", validation_prefix);
    }
    all.emplace_back(metric);
  }
  return all;
}

inline Monitor monitor_of(const Metrics& metrics, const FitOptions& options) {
  const std::string prefix = options.validation != nullptr ? validation_prefix : "";
  const std::string wanted = options.monitor.empty() ? prefix + "loss" : options.monitor;
  std::string names;
  for (const Metric& metric : metrics) {
    if (metric.compute().dim() != 0) continue;
    if (wanted == metric.name() || wanted == prefix + metric.name())
      return {wanted, options.maximize.value_or(metric.maximize())};
    names += detail::concat(", ", metric.name(), prefix.empty() ? "" : ", " + prefix + metric.name());
  }
  if (options.after_epoch && options.maximize) return {wanted, *options.maximize};
  detail::fail("fit", "cannot monitor ", detail::printable(wanted), "; choose among ",
               detail::printable(names.substr(2)), ", or set maximize for a reading that after_epoch adds");
}

}  // namespace kindling::train
