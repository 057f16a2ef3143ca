// A `CustomOp` on the GPU. Copies stand in for kernels, since they need no nvcc; examples/custom_kernel has real ones.

#include <cuda_runtime_api.h>

#include <algorithm>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

/// Swaps the halves of a vector, and refuses to while `broken` is set.
CustomOp swap_halves(const bool& broken) {
  const auto kernel = [&broken](const KernelArgs& k) {
    if (broken) throw Error("swap_halves: broken on purpose");
    const auto in = k.input<float>(0);
    const auto out = k.output<float>(0);
    const std::size_t half = in.size() / 2;
    for (const std::size_t to : {std::size_t{0}, half}) {
      if (!k.stream()) {
        std::copy_n(in.data() + (half - to), half, out.data() + to);
        continue;
      }
      ASSERT_EQ(cudaMemcpyAsync(out.data() + to, in.data() + (half - to), half * sizeof(float),
                                cudaMemcpyDeviceToDevice, k.stream()),
                cudaSuccess);
    }
  };
  return CustomOp({.name = "swap_halves",
                   .outputs = [](const std::vector<TensorSpec>& in) { return in; },
                   .cpu = kernel,
                   .cuda = kernel});
}

BACKEND_TEST(CustomKernel, RunsInOrderWithItsNeighbours) {
  const bool broken = false;
  const CustomOp op = swap_halves(broken);
  const auto f = [&](const Tensor& x) { return op(x * 2) + op(x.flip(0)); };
  const auto compiled = compile(f);
  for (int call = 0; call < 5; ++call) {
    const Tensor x = Tensor::randn({2000}, on());
    const Tensor expected = (x * 2 + x.flip(0)).roll(1000);
    expect_same(f(x), expected, exactly);
    expect_same(compiled(x), expected, exactly);
  }
}

BACKEND_TEST(CustomKernel, OneThatThrowsSpoilsNeitherThePlanNorTheDevice) {
  bool broken = true;
  const CustomOp op = swap_halves(broken);
  const auto compiled = compile([&](const Tensor& x) { return op(x + 1) + exp(x * 0); });
  expect_error([&] { compiled(floats({1, 2})); }, {"broken on purpose"});
  broken = false;
  expect_values(compiled(floats({1, 2})), {4, 3});
}

}  // namespace
}  // namespace kindling::test
