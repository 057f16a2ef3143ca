#include "cuda/launch.cuh"
#include "kindling/detail/visit_dtype.hpp"
#include "src/philox.hpp"

namespace kindling::detail::cuda {
namespace {

struct Arange {
  __device__ void operator()(std::int64_t i) const { out[i] = i; }

  std::int64_t* out;
};

template <class T>
struct Sample {
  __device__ void operator()(std::int64_t block) const {
    sampler.fill(block, seed.at<std::uint64_t>(0), counter.at<std::uint64_t>(0));
  }

  Sampler<T> sampler;
  Source seed, counter;
};

}  // namespace

void arange(Queue& queue, const Op& /*op*/, Inputs /*inputs*/, Inputs outputs) {
  for_each(queue, outputs[0].numel(), Arange{outputs[0].data<std::int64_t>()});
}

void random(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_dtype(outputs[0].dtype, [&]<class T> {
    const Sampler<T> sampler(op.get<attr::Random>(), outputs[0].data<T>());
    for_each(queue, sampler.blocks(), Sample<T>{sampler, Source(inputs[0]), Source(inputs[1])});
  });
}

}  // namespace kindling::detail::cuda
