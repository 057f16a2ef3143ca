// All the parameters are cut up as one run of elements, so that many small tensors and one large one balance alike.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/adam_operands.hpp"
#include "kindling/detail/dispatch.hpp"
#include "src/adam_settings.hpp"

namespace kindling::detail::cpu {

void adam(const Op& op, Inputs inputs, Inputs outputs) {
  using enum AdamOperands::Role;
  const auto operands = AdamOperands::among(inputs.size());
  const AdamSettings settings = settings_of(op.get<attr::Adam>());
  const Value& rate = inputs[operands.rate()];
  const auto lr = load(rate.dtype, rate.data()).as<float>();
  const float factor = operands.has_factor ? *inputs[operands.factor()].data<float>() : 1;
  const auto steps = [&](Inputs values, std::size_t i) { return values[operands.at(step, i)].data<std::int64_t>(); };
  std::int64_t total = 0;
  for (std::size_t i = 0; i < operands.count; ++i) {
    *steps(outputs, i) = *steps(inputs, i) + 1;
    total += inputs[i].numel();
  }

  parallel_for(total, elements_per_task / 2, [&](std::int64_t begin, std::int64_t end) {
    for (std::size_t i = 0; end > 0; ++i) {
      const std::int64_t size = inputs[i].numel();
      if (const std::int64_t first = std::max<std::int64_t>(begin, 0); first < size) {
        const auto at = [&](Inputs values, std::size_t role) {
          return values[operands.at(role, i)].data<float>() + first;
        };
        kernels().adam(
            AdamStep(settings, lr, *steps(outputs, i)),
            {at(outputs, parameter), at(outputs, mean), at(outputs, square), at(inputs, parameter), at(inputs, mean),
             at(inputs, square), at(inputs, gradient), factor, std::min(end, size) - first});
      }
      begin -= size;
      end -= size;
    }
  });
}

}  // namespace kindling::detail::cpu
