#pragma once

#include <algorithm>
#include <cstdint>

#include "src/function_ref.hpp"

namespace kindling::detail::cpu {

/// Runs `task(0)` to `task(count - 1)` on the pool and the caller, and returns when all are done. Tasks must not throw.
/// If the pool is at work for someone else, the caller runs them all.
void run_tasks(int count, FunctionRef<void(int)> task);

/// Elements of simple work that take about 5 µs: the least that is worth handing to another thread.
inline constexpr std::int64_t elements_per_task = 16384;
/// Multiply-adds that take about 10 µs.
inline constexpr double work_per_task = 400e3;

/// Calls `f(begin, end)` on pieces of [0, count) that start at multiples of `grain`.
template <class F>
void parallel_for(std::int64_t count, std::int64_t grain, const F& f) {
  constexpr std::int64_t most_tasks = 256;
  grain = std::max<std::int64_t>(grain, 1);
  if (count < 2 * grain) return f(std::int64_t{0}, count);
  const std::int64_t piece = grain * (1 + count / grain / most_tasks);
  run_tasks(static_cast<int>((count + piece - 1) / piece),
            [&](int i) { f(i * piece, std::min(count, (i + 1) * piece)); });
}

}  // namespace kindling::detail::cpu
