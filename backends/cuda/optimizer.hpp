#pragma once

#include <cstddef>
#include <span>

#include "capture/schedule.hpp"

namespace kindling::detail::cuda {

class Queue;

/// Arguments are slower to launch with the longer they are, so a task has room for one of two numbers of tensors.
inline constexpr int few_tensors = 16;
inline constexpr int most_tensors = 96;

/// The `stages` of an instruction from `fuse_optimizer`.
struct OptimizerStages {
  explicit OptimizerStages(std::span<const Instruction> stages)
      : squares(stages[0].fusion ? nullptr : stages.data()),
        numbers(stages[squares ? 1 : 0]),
        updates(stages.subspan(squares ? 2 : 1)) {}

  /// That of its `OptimizerTask`.
  int capacity() const;

  /// `kernel` takes that task, and then the `addresses` that the numbers need. Tensors for which the task has no room
  /// get launches of their own.
  void launch(Queue& queue, const void* kernel, std::span<void* const> addresses) const;

  const Instruction* squares;
  const Instruction& numbers;
  std::span<const Instruction> updates;
};

}  // namespace kindling::detail::cuda
