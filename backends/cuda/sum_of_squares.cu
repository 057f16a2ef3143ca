// One launch takes as many tensors as fit in a kernel's arguments. A block sums 4,096 squares of one of them, and the
// last block of the last launch adds up those sums, in order.

#include "cuda/block_shares.cuh"
#include "cuda/early_start.cuh"
#include "cuda/gradient.cuh"
#include "cuda/launch.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int most_tensors = 128;
constexpr int per_thread = 16;
using Shares = BlockShares<most_tensors, per_thread * block_size>;

struct Task {
  double* sums;  ///< one for each block of every launch
  float* total;
  unsigned* ticket = nullptr;  ///< only in the last launch
  unsigned blocks_before = 0;
  Shares shares = {};
  Gradient tensors[most_tensors] = {};
};

__global__ void __launch_bounds__(block_size) sum_of_squares_kernel(const __grid_constant__ Task task) {
  const auto [tensor, first] = task.shares.own();
  await_earlier_kernels();
  float elements[per_thread];
  task.tensors[tensor].read(first + threadIdx.x, elements);
  double sum = 0;
  for (const float x : elements) sum += x * x;
  sum = sum_over_block<block_size>(sum);
  if (threadIdx.x == 0) task.sums[task.blocks_before + blockIdx.x] = sum;
  if (!task.ticket || !is_last_to_finish(task.ticket)) return;

  sum = 0;
  for (unsigned i = threadIdx.x; i < task.blocks_before + gridDim.x; i += block_size) sum += __ldcg(task.sums + i);
  sum = sum_over_block<block_size>(sum);
  if (threadIdx.x == 0) *task.total = static_cast<float>(sum);
}

}  // namespace

void sum_of_squares(Queue& queue, const Op& /*op*/, Inputs inputs, Inputs outputs) {
  std::int64_t blocks = 0;
  for (const Value& x : inputs) blocks += Shares::blocks_for(x.numel());
  Task task{queue.scratch<double>(blocks), outputs[0].data<float>()};
  for (const Value& x : inputs) {
    task.tensors[task.shares.add(x.numel())] = Gradient(x);
    if (&x == &inputs.back()) task.ticket = queue.ticket();
    if (!task.ticket && !task.shares.is_full()) continue;
    void* argument = &task;
    queue.launch_awaiting(reinterpret_cast<void*>(sum_of_squares_kernel), task.shares.blocks(), block_size, &argument);
    task.blocks_before += std::exchange(task.shares, {}).blocks();
  }
}

}  // namespace kindling::detail::cuda
