#include "measure.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "kindling/autodiff.hpp"
#include "kindling/backend.hpp"
#include "kindling/modes.hpp"
#include "kindling/profiler.hpp"

namespace kindling::bench {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// The same batches and the same first weights, every time.
Start prepare(const Subject& subject) {
  manual_seed(0);
  return subject.workload.prepare(autodiff(subject.hardware), subject.scale);
}

Run start(const Subject& subject) { return prepare(subject)(subject.mode); }

std::int64_t multiply_adds_of(const Op& op, std::span<const Value> inputs, const Value& output) {
  const auto per_pixel = [](const Value& weight) { return weight.numel() / weight.shape[0]; };
  switch (op.id) {
    case OpId::matmul:
    case OpId::linear: return output.numel() * inputs[0].shape[-1];
    case OpId::convolution: return output.numel() * per_pixel(inputs[1]);
    case OpId::transposed_convolution: return inputs[0].numel() * per_pixel(inputs[1]);
    case OpId::convolution_weight_gradient: return inputs[0].numel() * per_pixel(output);
    case OpId::recurrence:
    case OpId::recurrence_gradient: return inputs[0].numel() * inputs[1].numel() / inputs[0].shape[-1];
    case OpId::attention:
    case OpId::attention_gradient: {
      const std::int64_t keys = inputs[op.id == OpId::attention ? 1 : 4].shape[1];
      const std::int64_t products = op.id == OpId::attention ? 2 : 4;
      return products * output.numel() * keys / (op.get<detail::attr::Attention>().causal ? 2 : 1);
    }
    default: return 0;
  }
}

struct KernelCounter : Decorator {
  using Decorator::Decorator;

  Values run(const Op& op, std::span<const Value> inputs) override {
    Values outputs = inner().run(op, inputs);
    const bool may_be_view = op.id >= OpId::reshape && op.id <= OpId::to_device;
    if (!may_be_view || outputs[0].storage.get() != inputs[0].storage.get()) ++count;
    if (!outputs.empty()) multiply_adds += multiply_adds_of(op, inputs, outputs[0]);
    return outputs;
  }

  std::size_t count = 0;
  std::int64_t multiply_adds = 0;
};

Value result_of_two_passes(const Subject& subject) {
  const Run run = start(subject);
  Value result;
  for (int i = 0; i < 2 * batch_count; ++i) result = run.step(i % batch_count);
  return result;
}

}  // namespace

Timing time_steps(const Subject& subject, double seconds) {
  const Device hardware = subject.hardware;
  const Start start = prepare(subject);
  hardware.synchronize();
  hardware.reset_peak_memory();

  const auto started = Clock::now();
  const Run run = start(subject.mode);
  const auto seconds_per_step = [&](std::int64_t steps) {
    const auto begun = Clock::now();
    for (std::int64_t i = 0; i < steps; ++i) run.step(static_cast<int>(i % batch_count));
    hardware.synchronize();
    return seconds_since(begun) / static_cast<double>(steps);
  };
  seconds_per_step(1);
  const double first_step_s = seconds_since(started);

  std::array<double, 9> block_us{};
  const int trial = seconds_per_step(1) < 0.2 ? 5 : 1;
  if (trial > 1) seconds_per_step(trial);
  const auto steps = static_cast<std::int64_t>(std::max(1.0, seconds / block_us.size() / seconds_per_step(trial)));
  const auto allocations_before = hardware.memory_stats().allocations;
  for (double& us : block_us) us = 1e6 * seconds_per_step(steps);
  std::sort(block_us.begin(), block_us.end());

  const MemoryStats memory = hardware.memory_stats();
  return {.step_us = block_us[block_us.size() / 2],
          .min_us = block_us.front(),
          .first_step_s = first_step_s,
          .peak_bytes = memory.peak_bytes,
          .allocations = static_cast<double>(memory.allocations - allocations_before) /
                         static_cast<double>(steps * std::ssize(block_us))};
}

std::size_t count_kernels(const Subject& subject) {
  if (subject.mode == Mode::compiled) {
    const Run run = start(subject);
    run.step(0);
    return run.plan().kernels.size();
  }
  const auto counter = std::make_shared<KernelCounter>(subject.hardware);
  const Run run = start({subject.workload, subject.scale, subject.mode, Device(counter)});
  run.step(0);  // The first step may also set the optimizer up.
  counter->count = 0;
  run.step(1);
  return counter->count;
}

std::int64_t count_multiply_adds(const Subject& subject) {
  const auto counter = std::make_shared<KernelCounter>(subject.hardware);
  start({subject.workload, subject.scale, Mode::eager, Device(counter)}).step(0);
  return counter->multiply_adds;
}

std::string profile(const Subject& subject) {
  const Run run = start(subject);
  run.step(0);
  const Profiler profiler;
  for (int i = 0; i < 20; ++i) run.step(i % batch_count);
  return to_string(profiler);
}

double checked_loss(const Subject& subject) {
  const std::string name(subject.workload.name);
  const Value result = result_of_two_passes(subject);
  const bool is_exact = kind_of(result.dtype) != Kind::floating;
  const double loss = is_exact ? IntTensor(result).sum().item<double>() : Tensor(result).item();
  if (!std::isfinite(loss)) throw std::runtime_error(name + ": the loss is " + std::to_string(loss));
  if (subject.mode == Mode::eager) return loss;

  // The two modes may multiply matrices with different kernels, and TF32 keeps only three digits of their inputs.
  const double tolerance = is_exact ? 0 : (subject.hardware.is_cuda() && tf32_allowed() ? 5e-3 : 1e-4);
  const double eager = checked_loss({subject.workload, subject.scale, Mode::eager, subject.hardware});
  if (std::abs(loss - eager) > tolerance * std::abs(eager)) {
    throw std::runtime_error(name + ": the loss is " + std::to_string(loss) + " compiled and " + std::to_string(eager) +
                             " eager");
  }
  return loss;
}

}  // namespace kindling::bench
