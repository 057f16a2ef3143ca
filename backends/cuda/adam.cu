// One launch updates as many tensors as fit in a kernel's arguments. A block takes 1,024 elements of one of them. Every
// block reads its tensor's step count and then takes a ticket, so the last to take one may advance them all.

#include "cuda/block_shares.cuh"
#include "cuda/gradient.cuh"
#include "cuda/launch.cuh"
#include "kindling/detail/adam_operands.hpp"
#include "src/adam_settings.hpp"

namespace kindling::detail::cuda {
namespace {

/// Arguments are slower to launch with the longer they are, so there are two sizes.
constexpr int few_tensors = 16;
constexpr int most_tensors = 96;
constexpr int per_block = 4 * block_size;

struct Tensors {
  /// The parameter and its two moments.
  float* fresh[3];
  const float* old[3];
  BFloat16* copy;  ///< of the fresh parameter, or null
  Gradient gradient;
  std::int64_t* fresh_step;
  const std::int64_t* old_step;
};

template <int Capacity>
struct Task {
  AdamSettings settings;
  const void* lr;
  bool lr_is_double;
  const float* factor;  ///< of the gradients, or null
  const int* guard;
  unsigned* ticket;
  BlockShares<Capacity, per_block> shares = {};
  Tensors tensors[Capacity] = {};
};

template <int Capacity>
__global__ void __launch_bounds__(block_size) adam_kernel(const __grid_constant__ Task<Capacity> task) {
  const auto share = task.shares.own();
  const Tensors& t = task.tensors[share.tensor];
  const std::int64_t first = share.first + threadIdx.x;
  const std::int64_t size = t.gradient.size;

  await_earlier_kernels();
  float values[4][3];
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const std::int64_t i = first + j * block_size;
    for (int role = 0; role < 3; ++role) values[j][role] = i < size ? t.old[role][i] : 0;
  }
  float gradients[4];
  t.gradient.read(first, gradients);
  const bool suppressed = is_suppressed(task.guard);
  const float lr = task.lr_is_double ? static_cast<float>(*static_cast<const double*>(task.lr))
                                     : *static_cast<const float*>(task.lr);
  const float factor = task.factor ? *task.factor : 1;
  const AdamStep step(task.settings, lr, *t.old_step + 1);
  __syncthreads();
  const unsigned ticket = threadIdx.x == 0 ? atomicInc(task.ticket, gridDim.x - 1) : 0;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const std::int64_t i = first + j * block_size;
    if (!suppressed) step.apply(values[j][0], values[j][1], values[j][2], __fmul_rn(gradients[j], factor));
    for (int role = 0; role < 3 && i < size; ++role) t.fresh[role][i] = values[j][role];
    if (t.copy && i < size) t.copy[i] = BFloat16(values[j][0]);
  }

  if (threadIdx.x >= 32 || __shfl_sync(~0U, ticket, 0) != gridDim.x - 1) return;
  for (int i = threadIdx.x; i < task.shares.count; i += 32)
    *task.tensors[i].fresh_step = *task.tensors[i].old_step + (suppressed ? 0 : 1);
}

template <int Capacity>
void launch_adam(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  using enum AdamOperands::Role;
  const auto operands = AdamOperands::among(inputs.size());
  const Value& lr = inputs[operands.rate()];
  Task<Capacity> task{settings_of(op.get<attr::Adam>()),
                      lr.data(),
                      lr.dtype == DType::f64,
                      operands.has_factor ? inputs[operands.factor()].data<float>() : nullptr,
                      queue.guard(op.writes_state),
                      queue.ticket()};
  for (std::size_t i = 0; i < operands.count; ++i) {
    const auto at = [&](Inputs values, std::size_t role) { return values[operands.at(role, i)].data<float>(); };
    task.tensors[task.shares.add(inputs[i].numel())] = {
        {at(outputs, parameter), at(outputs, mean), at(outputs, square)},
        {at(inputs, parameter), at(inputs, mean), at(inputs, square)},
        operands.outputs() + i < outputs.size() ? outputs[operands.outputs() + i].data<BFloat16>() : nullptr,
        Gradient(inputs[operands.at(gradient, i)]),
        outputs[operands.at(step, i)].data<std::int64_t>(),
        inputs[operands.at(step, i)].data<std::int64_t>()};
    if (!task.shares.is_full() && i + 1 < operands.count) continue;
    launch_awaiting(queue, adam_kernel<Capacity>, task.shares.blocks(), block_size, task);
    task.shares = {};
  }
}

}  // namespace

void adam(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const bool are_few = AdamOperands::among(inputs.size()).count <= few_tensors;
  (are_few ? launch_adam<few_tensors> : launch_adam<most_tensors>)(queue, op, inputs, outputs);
}

}  // namespace kindling::detail::cuda
