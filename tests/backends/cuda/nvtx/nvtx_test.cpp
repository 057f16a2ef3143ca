#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "kindling/profiler.hpp"
#include "support/backends.hpp"
#include "tool.hpp"

namespace kindling::test {

BACKEND_TEST(Profiler, PutsEachKernelOfAGpuInAnNvtxRange) {
  const Tensor x = Tensor::ones({10, 20}, on());
  const auto f = [](const Tensor& y) { return exp(y + 1).cumsum(0); };
  const auto compiled = compile(f);
  f(x);
  compiled(x);
  EXPECT_EQ(take_ranges(), "");

  const Profiler profiler;
  f(x);
  EXPECT_EQ(take_ranges(), device.is_cuda() ? "(add)(exp)(cumsum)" : "");
  compiled(x);
  EXPECT_EQ(take_ranges(), device.is_cuda() ? "(fused[add exp])(cumsum)" : "");
}

}  // namespace kindling::test
