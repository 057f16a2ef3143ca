#pragma once

// What a saved run must have in common with the one that resumes it.

#include <algorithm>
#include <string>
#include <vector>

#include "kindling/checkpoint.hpp"
#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/train/metrics.hpp"
#include "src/slots.hpp"

namespace kindling::train {

/// The reading that decides which epoch is the best.
struct Monitor {
  std::string name;
  bool maximize;
};

/// The parts that can be loaded. A constant, such as a note, is only saved.
inline Checkpoint without_constants(Checkpoint parts) {
  std::erase_if(parts, [](const CheckpointPart& part) {
    detail::Slots slots;
    part.add_to(slots);
    return std::ranges::any_of(slots.tensors, [](const detail::TensorSlot& slot) { return !slot.store; }) ||
           std::ranges::any_of(slots.texts, [](const detail::TextSlot& slot) { return slot.variable == nullptr; });
  });
  return parts;
}

struct Trait {
  const char* name;
  std::string value;
};

/// What loading would not notice: totals that go to another metric, or a part that would vanish at the next save.
inline std::vector<Trait> traits_of(const Metrics& metrics, const Monitor& monitor, const Checkpoint& parts) {
  const auto set_of = [](const std::vector<std::string>& names) {
    return '{' + detail::listed(names, detail::printable) + '}';
  };
  std::vector<std::string> metric_names;
  for (const Metric& metric : metrics) metric_names.push_back(metric.name());
  std::vector<std::string> part_names;
  for (const CheckpointPart& part : without_constants(parts)) part_names.push_back(part.name());
  std::ranges::sort(part_names);
  return {{"monitor", (monitor.maximize ? "the highest " : "the lowest ") + detail::printable(monitor.name)},
          {"metric_names", set_of(metric_names)},
          {"part_names", set_of(part_names)}};
}

}  // namespace kindling::train
