// One launch updates up to 40 tensors, which is what fits in a kernel's arguments. A block takes 1,024 elements of one
// of them. Every block reads its tensor's step count and then takes a ticket, so the last to take one may advance them
// all.

#include "cuda/launch.cuh"
#include "src/adam_step.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int most_tensors = 40;
constexpr int per_block = 4 * block_size;

struct Tensors {
  /// The parameter and its two moments.
  float* fresh[3];
  const float* old[3];
  const float* gradient;
  std::int64_t* fresh_step;
  const std::int64_t* old_step;
  std::int64_t size;
};

struct Task {
  AdamSettings settings;
  const void* lr;
  bool lr_is_double;
  const int* guard;
  unsigned* ticket;
  int count = 0;
  unsigned block_ends[most_tensors] = {};
  Tensors tensors[most_tensors] = {};
};

__global__ void __launch_bounds__(block_size) adam_kernel(const __grid_constant__ Task task) {
  int which = 0;
  while (blockIdx.x >= task.block_ends[which]) ++which;
  const Tensors& t = task.tensors[which];
  const std::int64_t first =
      std::int64_t{blockIdx.x - (which > 0 ? task.block_ends[which - 1] : 0)} * per_block + threadIdx.x;

  float values[4][4];
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const std::int64_t i = first + j * block_size;
    for (int role = 0; role < 3; ++role) values[j][role] = i < t.size ? t.old[role][i] : 0;
    values[j][3] = i < t.size ? t.gradient[i] : 0;
  }
  const bool suppressed = is_suppressed(task.guard);
  const float lr = task.lr_is_double ? static_cast<float>(*static_cast<const double*>(task.lr))
                                     : *static_cast<const float*>(task.lr);
  const AdamStep step(task.settings, lr, *t.old_step + 1);
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const std::int64_t i = first + j * block_size;
    if (!suppressed) step.apply(values[j][0], values[j][1], values[j][2], values[j][3]);
    for (int role = 0; role < 3 && i < t.size; ++role) t.fresh[role][i] = values[j][role];
  }

  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicInc(task.ticket, gridDim.x - 1) == gridDim.x - 1;
  if (__syncthreads_or(is_last) != 0 && threadIdx.x < task.count) {
    *task.tensors[threadIdx.x].fresh_step = *task.tensors[threadIdx.x].old_step + (suppressed ? 0 : 1);
  }
}

}  // namespace

void adam(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const std::size_t count = outputs.size() / 4;
  const Value& lr = inputs.back();
  Task task{AdamSettings(op.get<attr::Adam>()), lr.data(), lr.dtype == DType::f64, queue.guard(op.writes_state),
            queue.ticket()};
  unsigned blocks = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto at = [&](Inputs values, std::size_t role) { return values[role * count + i].data<float>(); };
    blocks += static_cast<unsigned>(std::max<std::int64_t>(ceil_div(inputs[i].numel(), per_block), 1));
    task.block_ends[task.count] = blocks;
    task.tensors[task.count++] = {{at(outputs, 0), at(outputs, 1), at(outputs, 2)},
                                  {at(inputs, 0), at(inputs, 1), at(inputs, 2)},
                                  at(inputs, 4),
                                  outputs[3 * count + i].data<std::int64_t>(),
                                  inputs[3 * count + i].data<std::int64_t>(),
                                  inputs[i].numel()};
    if (task.count < most_tensors && i + 1 < count) continue;
    launch(queue, adam_kernel, std::exchange(blocks, 0), block_size, task);
    task.count = 0;
  }
}

}  // namespace kindling::detail::cuda
