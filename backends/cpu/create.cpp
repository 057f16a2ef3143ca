#include <numeric>

#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/visit_dtype.hpp"
#include "src/philox.hpp"

namespace kindling::detail::cpu {

void arange(const Op& /*op*/, Inputs /*inputs*/, Inputs outputs) {
  auto* out = outputs[0].data<std::int64_t>();
  parallel_for(outputs[0].numel(), elements_per_task,
               [&](std::int64_t begin, std::int64_t end) { std::iota(out + begin, out + end, begin); });
}

void random(const Op& op, Inputs inputs, Inputs outputs) {
  const std::uint64_t seed = *inputs[0].data<std::uint64_t>();
  const std::uint64_t counter = *inputs[1].data<std::uint64_t>();
  visit_dtype(outputs[0].dtype, [&]<class T> {
    const Sampler<T> sampler(op.get<attr::Random>(), outputs[0].data<T>());
    parallel_for(sampler.blocks(), 1024, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block) sampler.fill(block, seed, counter);
    });
  });
}

}  // namespace kindling::detail::cpu
