#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "kindling/compile.hpp"
#include "kindling/tensor.hpp"

namespace kindling::bench {

enum class Mode : std::uint8_t { eager, compiled };

constexpr std::string_view name_of(Mode mode) { return mode == Mode::eager ? "eager" : "compiled"; }

/// Steps take this many batches in turn, so that none sees constant input.
inline constexpr int batch_count = 8;

/// A model in training.
struct Run {
  std::function<Tensor(int batch)> step;  ///< gives the loss
  std::function<PlanSummary()> plan;      ///< only if it is compiled
};

/// Builds a model and its optimizer.
using Start = std::function<Run(Mode)>;

struct Workload {
  std::string_view name;
  /// Puts the batches on an autodiff device. This is never timed.
  Start (*prepare)(Device);
};

std::span<const Workload> workloads();

}  // namespace kindling::bench
