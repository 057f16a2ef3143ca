// One launch gives the loss and its gradient. A team of up to 32 threads takes each row. Every block adds up the kept
// weights for itself, so none waits for another, and the last block to finish adds up the blocks' losses, in order.

#include "src/cross_entropy.hpp"

#include "cuda/launch.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int threads = 512;

/// Every thread gets the sum.
__device__ double sum_over_block(double x) {
  __shared__ double of_warps[threads / 32];
  x = sum_over_team(x, 32);
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = x;
  __syncthreads();
  return sum_over_team(of_warps[threadIdx.x % (threads / 32)], threads / 32);
}

__device__ double kept_weight(const CrossEntropyProblem& problem) {
  double sum = 0;
  for (std::int64_t row = threadIdx.x; row < problem.rows; row += threads) {
    const std::int64_t target = problem.targets[row];
    if (!problem.is_ignored(target) && problem.is_class(target)) sum += problem.weight(target);
  }
  return sum_over_block(sum);
}

/// Writes one row's gradient, and gives its loss before scaling to all of the team. A team past the last row only takes
/// part in the shuffles.
__device__ float run_row(const CrossEntropyProblem& problem, std::int64_t row, int team, float scale,
                         FailureSink failure) {
  const int member = threadIdx.x % team;
  const std::int64_t classes = row < problem.rows ? problem.classes : 0;
  const std::int64_t target = row < problem.rows ? problem.targets[row] : problem.options.ignore_index;
  const bool is_kept = !problem.is_ignored(target) && problem.is_class(target);
  if (!is_kept && !problem.is_ignored(target))
    failure.fail(FailureReport::Cause::signed_index, problem.name, target, classes);
  const float* logits = problem.logits + row * classes;

  float largest = -HUGE_VALF;
  for (std::int64_t c = member; c < classes; c += team) largest = fmaxf(largest, logits[c]);
  largest = largest_in_team(largest, team);
  float sum = 0;
  float total_share = 0;
  float loss = 0;
  for (std::int64_t c = member; c < classes; c += team) {
    const float share = is_kept ? problem.share(c, target) : 0;
    sum += expf(logits[c] - largest);
    total_share += share;
    if (share != 0) loss -= share * (logits[c] - largest);
  }
  sum = sum_over_team(sum, team);
  total_share = sum_over_team(total_share, team);
  loss = sum_over_team(loss, team) + total_share * logf(sum);

  const bool counts = total_share != 0 && scale != 0;
  for (std::int64_t c = member; c < classes; c += team) {
    const float gradient = expf(logits[c] - largest) * (total_share / sum) - problem.share(c, target);
    problem.gradient[row * classes + c] = counts ? scale * gradient : 0;
  }
  return counts ? loss : 0;
}

__global__ void __launch_bounds__(threads)
    cross_entropy_kernel(const __grid_constant__ CrossEntropyProblem problem, int team, double* partial_losses,
                         unsigned* ticket, FailureSink failure) {
  const Reduction reduction = problem.options.reduction;
  const double scale = problem.scale(reduction == Reduction::mean ? kept_weight(problem) : 1);
  const int teams = threads / team;
  double total = 0;
  for (std::int64_t first = std::int64_t{blockIdx.x} * teams; first < problem.rows;
       first += std::int64_t{gridDim.x} * teams) {
    const std::int64_t row = first + threadIdx.x / team;
    const float loss = run_row(problem, row, team, static_cast<float>(scale), failure);
    if (row >= problem.rows || threadIdx.x % team != 0) continue;
    total += loss;
    if (reduction == Reduction::none) problem.loss[row] = loss;
  }
  if (reduction == Reduction::none) return;

  total = sum_over_block(total);
  if (gridDim.x > 1) {
    bool is_last = false;
    if (threadIdx.x == 0) {
      partial_losses[blockIdx.x] = total;
      __threadfence();
      is_last = atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1;
      __threadfence();
    }
    if (__syncthreads_or(is_last) == 0) return;
    total = sum_over_block(threadIdx.x < gridDim.x ? static_cast<volatile double*>(partial_losses)[threadIdx.x] : 0);
  }
  if (threadIdx.x == 0) *problem.loss = static_cast<float>(scale * total);
}

}  // namespace

void cross_entropy(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const CrossEntropyProblem problem(op, inputs, outputs);
  const int team = team_for(ceil_div(problem.classes, 4), 32);
  const std::int64_t blocks =
      std::min<std::int64_t>({ceil_div(problem.rows * team, threads), 3 * queue.multiprocessors, threads});
  launch(queue, cross_entropy_kernel, static_cast<unsigned>(blocks), threads, problem, team,
         blocks > 1 ? queue.scratch<double>(blocks) : nullptr, blocks > 1 ? queue.ticket() : nullptr, queue.failure);
}

}  // namespace kindling::detail::cuda
