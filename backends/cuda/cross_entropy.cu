// One launch gives the loss and its gradient. A team of up to 32 threads takes each row, and holds its first 128 logits
// in registers. Every block adds up the kept weights for itself, so none waits for another, and the last block to
// finish adds up the blocks' losses, in order.

#include "src/cross_entropy.hpp"

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int threads = 512;
constexpr int in_flight = 4;

__device__ double kept_weight(const CrossEntropyProblem& problem) {
  double sum = 0;
#pragma unroll 1
  for (std::int64_t first = threadIdx.x; first < problem.rows; first += in_flight * threads) {
    std::int64_t targets[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      targets[i] = first + i * threads < problem.rows ? problem.targets[first + i * threads] : -1;
#pragma unroll
    for (const std::int64_t target : targets) {
      if (!problem.is_ignored(target) && problem.is_class(target)) sum += problem.weight(target);
    }
  }
  return sum_over_block<threads>(sum);
}

/// A thread's part of a row. One past the last row has no classes, and only takes part in the shuffles.
struct Row {
  __device__ Row(const CrossEntropyProblem& problem, std::int64_t number, int team)
      : number(number),
        classes(number < problem.rows ? problem.classes : 0),
        target(number < problem.rows ? problem.targets[number] : problem.options.ignore_index),
        logits(problem.logits + number * classes),
        team(team),
        held(fetch(threadIdx.x & (team - 1))) {}

  __device__ Pack<float, in_flight> fetch(std::int64_t first) const {
    Pack<float, in_flight> some;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) some.at[i] = first + i * team < classes ? logits[first + i * team] : 0;
    return some;
  }

  /// Calls `f(class, logit)`.
  template <class F>
  __device__ void for_each(F f) const {
    Pack<float, in_flight> some = held;
#pragma unroll 1
    for (std::int64_t first = threadIdx.x & (team - 1); first < classes; first += in_flight * team) {
      if (first >= team) some = fetch(first);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (first + i * team < classes) f(first + i * team, some.at[i]);
      }
    }
  }

  std::int64_t number, classes, target;
  const float* logits;
  int team;
  Pack<float, in_flight> held;
};

/// Writes one row's gradient, and gives its loss before scaling to all of the team.
__device__ float run_row(const CrossEntropyProblem& problem, const Row& row, float scale, FailureSink failure) {
  const std::int64_t target = row.target;
  const int team = row.team;
  const bool is_kept = !problem.is_ignored(target) && problem.is_class(target);
  if (!is_kept && !problem.is_ignored(target))
    failure.fail(FailureReport::Cause::signed_index, problem.name, target, row.classes);

  float largest = -HUGE_VALF;
  row.for_each([&](std::int64_t, float logit) { largest = fmaxf(largest, logit); });
  largest = largest_in_team(largest, team);
  float sum = 0;
  float total_share = 0;
  float loss = 0;
  row.for_each([&](std::int64_t c, float logit) {
    const float share = is_kept ? problem.share(c, target) : 0;
    sum += expf(logit - largest);
    total_share += share;
    if (share != 0) loss -= share * (logit - largest);
  });
  sum = sum_over_team(sum, team);
  total_share = sum_over_team(total_share, team);
  loss = sum_over_team(loss, team) + total_share * logf(sum);

  const bool counts = total_share != 0 && scale != 0;
  row.for_each([&](std::int64_t c, float logit) {
    const float gradient = expf(logit - largest) * (total_share / sum) - problem.share(c, target);
    problem.gradient[row.number * row.classes + c] = counts ? scale * gradient : 0;
  });
  return counts ? loss : 0;
}

__global__ void __launch_bounds__(threads, 2)
    cross_entropy_kernel(const __grid_constant__ CrossEntropyProblem problem, int team, double* partial_losses,
                         unsigned* ticket, FailureSink failure) {
  const Reduction reduction = problem.options.reduction;
  const int teams = threads / team;
  std::int64_t first = std::int64_t{blockIdx.x} * teams;
  Row row(problem, first + threadIdx.x / team, team);  // It arrives while the weights are added up.
  const double scale = problem.scale(reduction == Reduction::mean ? kept_weight(problem) : 1);
  double total = 0;
#pragma unroll 1
  for (; first < problem.rows; first += gridDim.x * teams) {
    const Row next(problem, row.number + gridDim.x * teams, team);
    const float loss = run_row(problem, row, static_cast<float>(scale), failure);
    if (row.classes > 0 && (threadIdx.x & (team - 1)) == 0) {
      total += loss;
      if (reduction == Reduction::none) problem.loss[row.number] = loss;
    }
    row = next;
  }
  if (reduction == Reduction::none) return;

  total = sum_over_block<threads>(total);
  if (gridDim.x > 1) {
    if (threadIdx.x == 0) partial_losses[blockIdx.x] = total;
    if (!is_last_to_finish(ticket, gridDim.x)) return;
    total = sum_over_block<threads>(threadIdx.x < gridDim.x ? static_cast<volatile double*>(partial_losses)[threadIdx.x]
                                                            : 0);
  }
  if (threadIdx.x == 0) *problem.loss = static_cast<float>(scale * total);
}

}  // namespace

void cross_entropy(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const CrossEntropyProblem problem(op, inputs, outputs);
  const int team = team_for(ceil_div(problem.classes, in_flight), 32);
  const std::int64_t blocks =
      std::min<std::int64_t>({ceil_div(problem.rows * team, threads), 2 * queue.multiprocessors, threads});
  launch(queue, cross_entropy_kernel, static_cast<unsigned>(blocks), threads, problem, team,
         blocks > 1 ? queue.scratch<double>(blocks) : nullptr, blocks > 1 ? queue.ticket() : nullptr, queue.failure);
}

}  // namespace kindling::detail::cuda
