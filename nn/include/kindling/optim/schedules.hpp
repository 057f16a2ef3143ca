#pragma once

// Learning-rate schedules, for an optimizer's `.lr`. Each is a formula of the step in f64, computed on the device.
// Those that PyTorch has take the starting rate where it takes the optimizer. All throw on a setting out of range.

#include <cstdint>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
};

/// `lr` times a factor that moves in a line until step `total_iters`, and then stays. By default it is a warm-up.
Schedule linear_lr(double lr, const LinearLROptions& options = {});

struct StepLROptions {
  double gamma = 0.1;
};

/// Multiplies the rate by `gamma` every `step_size` steps.
Schedule step_lr(double lr, std::int64_t step_size, const StepLROptions& options = {});

/// Multiplies the rate by `gamma` every step.
Schedule exponential_lr(double lr, double gamma);

struct CosineAnnealingLROptions {
  double eta_min = 0;
};

/// Falls along a cosine to `eta_min` at step `t_max`, and follows it up again afterwards.
Schedule cosine_annealing_lr(double lr, std::int64_t t_max, const CosineAnnealingLROptions& options = {});

/// The curve along which `one_cycle_lr` rises and falls.
enum class AnnealStrategy : std::uint8_t { cos, linear };

struct OneCycleLROptions {
  double pct_start = 0.3;  ///< the share of the steps in which the rate rises
  AnnealStrategy anneal_strategy = AnnealStrategy::cos;
  double div_factor = 25;         ///< the peak over the first rate
  double final_div_factor = 1e4;  ///< the first rate over the last
  bool three_phase = false;       ///< return to the first rate as fast as it rose, and fall from there
};

/// Rises to `max_lr`, falls until the last of `total_steps`, and then stays. It leaves the momentum alone.
Schedule one_cycle_lr(double max_lr, std::int64_t total_steps, const OneCycleLROptions& options = {});

struct WarmupCosineOptions {
  double peak = 0;
  std::int64_t warmup_steps = 0;
  std::int64_t total_steps = 0;  ///< the warm-up included
  double floor = 0;
};

/// Rises in a line from `peak / (warmup_steps + 1)` to `peak` at step `warmup_steps`, falls along a cosine to `floor`
/// at step `total_steps`, and then stays. `peak` and `total_steps` must be given.
Schedule warmup_cosine(const WarmupCosineOptions& options);

/// One schedule after another. The next takes over at each milestone, and counts its steps from there.
Schedule sequential_lr(std::vector<Schedule> schedules, std::vector<std::int64_t> milestones);

/// The product of schedules that all run at once. Give one of them the rate, and the others a rate of 1.
Schedule chained_lr(std::vector<Schedule> schedules);

}  // namespace kindling::optim
