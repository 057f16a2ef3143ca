// Shares the images of a pooling, or of its gradient, among the threads.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"

namespace kindling::detail::cpu {

void pool(const Op& op, Inputs inputs, Inputs outputs) {
  const Value& out = outputs[0];
  Pooling pooling{op.id,        op.get<attr::Sliding>(),   inputs[0].data<float>(), out.data<float>(),
                  out.shape[3], out.numel() / out.shape[0]};
  if (op.id == OpId::max_pool) pooling.which = outputs[1].data<std::int32_t>();
  if (op.id == OpId::max_pool_gradient) pooling.which = inputs[1].data<std::int32_t>();
  parallel_for(out.shape[0], elements_per_task / pooling.outputs, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t image = begin; image < end; ++image) kernels().pool(pooling, image);
  });
}

}  // namespace kindling::detail::cpu
