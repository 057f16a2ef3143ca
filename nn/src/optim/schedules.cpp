// An eager step pays for each op of its schedule, so whatever does not depend on the step is worked out on the host.

#include "kindling/optim/schedules.hpp"

#include <numbers>

#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/ops/math.hpp"
#include "src/settings.hpp"

namespace kindling::optim {
namespace {

using std::numbers::pi;

Tensor as_real(const IntTensor& step) { return step.to_float(DType::f64); }

/// Half a cosine wave, from `from` at the angle 0 to `to` at π.
Tensor along_cosine(double from, double to, const Tensor& angle) {
  const double amplitude = (from - to) / 2;
  return cos(angle) * amplitude + (to + amplitude);
}

/// Goes from one rate to another between two steps, and holds them before and after.
struct Ramp {
  Tensor operator()(const Tensor& step) const {
    const Tensor elapsed = clamp(begin == 0 ? step : step - begin, 0, end - begin);
    if (shape == AnnealStrategy::cos) return along_cosine(from, to, elapsed * (pi / (end - begin)));
    return lerp(from, to, elapsed / (end - begin));
  }

  AnnealStrategy shape;
  double begin;
  double end;
  double from;
  double to;
};

void check_parts(std::string_view who, const std::vector<Schedule>& schedules) {
  if (schedules.empty()) detail::fail(who, "got no schedules");
  for (const Schedule& schedule : schedules) {
    if (!schedule) detail::fail(who, "one of the schedules is an empty function");
  }
}

}  // namespace

Schedule linear_lr(double lr, const LinearLROptions& options) {
  not_negative("linear_lr", "lr", lr);
  const double from = lr * fraction("linear_lr", "start_factor", options.start_factor);
  const double to = lr * fraction("linear_lr", "end_factor", options.end_factor);
  const auto end = static_cast<double>(at_least(1, "linear_lr", "total_iters", options.total_iters));
  return [ramp = Ramp{AnnealStrategy::linear, 0, end, from, to}](const IntTensor& step) { return ramp(as_real(step)); };
}

Schedule step_lr(double lr, std::int64_t step_size, const StepLROptions& options) {
  not_negative("step_lr", "lr", lr);
  at_least(1, "step_lr", "step_size", step_size);
  const double gamma = not_negative("step_lr", "gamma", options.gamma);
  return [=](const IntTensor& step) { return lr * pow(gamma, as_real(step / step_size)); };
}

Schedule exponential_lr(double lr, double gamma) {
  not_negative("exponential_lr", "lr", lr);
  not_negative("exponential_lr", "gamma", gamma);
  return [=](const IntTensor& step) { return lr * pow(gamma, as_real(step)); };
}

Schedule cosine_annealing_lr(double lr, std::int64_t t_max, const CosineAnnealingLROptions& options) {
  constexpr std::string_view who = "cosine_annealing_lr";
  not_negative(who, "lr", lr);
  const double pace = pi / static_cast<double>(at_least(1, who, "t_max", t_max));
  const double eta_min = not_negative(who, "eta_min", options.eta_min);
  return [=](const IntTensor& step) { return along_cosine(lr, eta_min, as_real(step) * pace); };
}

Schedule one_cycle_lr(double max_lr, std::int64_t total_steps, const OneCycleLROptions& options) {
  constexpr std::string_view who = "one_cycle_lr";
  const double first = not_negative(who, "max_lr", max_lr) / positive(who, "div_factor", options.div_factor);
  const double last = first / positive(who, "final_div_factor", options.final_div_factor);
  const auto end = static_cast<double>(at_least(2, who, "total_steps", total_steps) - 1);
  const double top = (fraction(who, "pct_start", options.pct_start) * (end + 1)) - 1;

  const AnnealStrategy shape = options.anneal_strategy;
  std::vector<Ramp> phases = {{shape, 0, top, first, max_lr}};
  if (options.three_phase) phases.push_back({shape, top, 2 * top, max_lr, first});
  phases.push_back({shape, phases.back().end, end, phases.back().to, last});
  // In a short run a phase may have no length, or begin after the last step.
  std::erase_if(phases, [&](const Ramp& phase) { return phase.end <= phase.begin || phase.begin >= end; });

  return [phases = std::move(phases)](const IntTensor& step) {
    const Tensor now = as_real(step);
    Tensor rate = phases[0](now);
    for (std::size_t i = 1; i < phases.size(); ++i) rate = where(now > phases[i].begin, phases[i](now), rate);
    return rate;
  };
}

Schedule warmup_cosine(const WarmupCosineOptions& options) {
  constexpr std::string_view who = "warmup_cosine";
  const double peak = positive(who, "peak", options.peak);
  if (not_negative(who, "floor", options.floor) > peak)
    detail::fail(who, "floor is ", options.floor, ", and must not be above the peak, ", peak);
  if (options.total_steps <= at_least(0, who, "warmup_steps", options.warmup_steps)) {
    detail::fail(who, "total_steps is ", options.total_steps, ", and must be more than warmup_steps, ",
                 options.warmup_steps);
  }
  const auto top = static_cast<double>(options.warmup_steps);
  const Ramp fall{AnnealStrategy::cos, top, static_cast<double>(options.total_steps), peak, options.floor};
  return [fall, slope = peak / (top + 1)](const IntTensor& step) {
    const Tensor now = as_real(step);
    return minimum((now + 1) * slope, fall(now));
  };
}

Schedule sequential_lr(std::vector<Schedule> schedules, std::vector<std::int64_t> milestones) {
  check_parts("sequential_lr", schedules);
  if (milestones.size() != schedules.size() - 1) {
    detail::fail("sequential_lr", schedules.size(), " schedules need ", schedules.size() - 1, " milestones, and got ",
                 milestones.size());
  }
  std::int64_t previous = 0;
  for (const std::int64_t milestone : milestones) {
    if (milestone < previous)
      detail::fail("sequential_lr", "the milestones must rise from 0, and ", milestone, " follows ", previous);
    previous = milestone;
  }
  return [schedules = std::move(schedules), milestones = std::move(milestones)](const IntTensor& step) {
    Tensor rate = schedules[0](step);
    for (std::size_t i = 0; i < milestones.size(); ++i) {
      // Every schedule is computed at every step, and one that looks up a table must not be given a negative one.
      rate = where(step >= milestones[i], schedules[i + 1](maximum(step - milestones[i], 0)), rate);
    }
    return rate;
  };
}

Schedule chained_lr(std::vector<Schedule> schedules) {
  check_parts("chained_lr", schedules);
  return [schedules = std::move(schedules)](const IntTensor& step) {
    Tensor rate = schedules[0](step);
    for (std::size_t i = 1; i < schedules.size(); ++i) rate *= schedules[i](step);
    return rate;
  };
}

}  // namespace kindling::optim
