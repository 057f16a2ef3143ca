// All the parameters are cut up as one run of elements, so that many small tensors and one large one balance alike.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/dispatch.hpp"

namespace kindling::detail::cpu {

void adam(const Op& op, Inputs inputs, Inputs outputs) {
  const std::size_t count = outputs.size() / 4;
  const AdamSettings settings(op.get<attr::Adam>());
  const auto lr = load(inputs[5 * count].dtype, inputs[5 * count].data()).as<float>();
  const float factor = inputs.size() > 5 * count + 1 ? *inputs.back().data<float>() : 1;
  std::int64_t total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    *outputs[3 * count + i].data<std::int64_t>() = *inputs[3 * count + i].data<std::int64_t>() + 1;
    total += inputs[i].numel();
  }

  parallel_for(total, elements_per_task / 2, [&](std::int64_t begin, std::int64_t end) {
    for (std::size_t i = 0; end > 0; ++i) {
      const std::int64_t size = inputs[i].numel();
      if (const std::int64_t first = std::max<std::int64_t>(begin, 0); first < size) {
        const auto at = [&](Inputs values, std::size_t role) { return values[role * count + i].data<float>() + first; };
        kernels().adam(AdamStep(settings, lr, *outputs[3 * count + i].data<std::int64_t>()),
                       {at(outputs, 0), at(outputs, 1), at(outputs, 2), at(inputs, 0), at(inputs, 1), at(inputs, 2),
                        at(inputs, 4), factor, std::min(end, size) - first});
      }
      begin -= size;
      end -= size;
    }
  });
}

}  // namespace kindling::detail::cpu
