#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "kindling/compile.hpp"
#include "kindling/tensor.hpp"

namespace kindling::bench {

enum class Mode : std::uint8_t { eager, compiled };

constexpr std::string_view name_of(Mode mode) { return mode == Mode::eager ? "eager" : "compiled"; }

/// Training steps take this many batches in turn, so that none sees constant input.
inline constexpr int batch_count = 8;

/// Factors on a workload's usual sizes.
struct Scale {
  std::int64_t batch(int usual) const { return std::max(std::llround(batches * usual), 1LL); }
  std::int64_t width(int usual) const { return std::max(std::llround(widths * usual), 1LL); }

  double batches = 1;
  double widths = 1;
};

/// A workload under way.
struct Run {
  std::function<Value(int batch)> step;  ///< gives the loss, or else the result
  std::function<PlanSummary()> plan;     ///< only if it is compiled
};

/// Builds any model and its optimizer.
using Start = std::function<Run(Mode)>;

struct Workload {
  std::string_view name;
  /// Puts the inputs on an autodiff device. This is never timed.
  Start (*prepare)(Device, Scale);
  bool needs_gpu = false;
};

/// A run that calls `f` on each of the tuples of `arguments` in turn.
template <class F, class Arguments>
Run run_of(const F& f, const std::vector<Arguments>& arguments, Mode mode) {
  const auto in_turn = [&](auto call) {
    return [=](int batch) -> Value { return std::apply(call, arguments[batch % arguments.size()]).raw(); };
  };
  if (mode == Mode::eager) return {.step = in_turn(f), .plan = nullptr};
  const auto compiled = compile(f);
  return {.step = in_turn(compiled), .plan = [compiled] { return compiled.plan(); }};
}

std::span<const Workload> training_workloads();
std::span<const Workload> side_path_workloads();

}  // namespace kindling::bench
