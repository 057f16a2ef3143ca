// Products with what follows them, which a GPU makes one kernel of in TF32. That holds small whole numbers exactly.

#include <array>
#include <cmath>
#include <vector>

#include "kindling/compile.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/tf32.hpp"

namespace kindling::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Rows, columns and depth: less and more than a block's share of each, and multiples of four or not.
constexpr std::array<int, 3> awkward_sizes[] = {{1, 1, 1},      {32, 1, 64},   {5, 7, 3},      {64, 2, 32},
                                                {128, 10, 132}, {33, 65, 529}, {260, 128, 48}, {1000, 52, 20},
                                                {700, 388, 40}, {515, 131, 17}};

template <class F, class... Arguments>
PlanSummary expect_as_on_the_cpu(const F& f, const Arguments&... arguments) {
  const auto compiled = compile(f);
  const Tensors actual = compiled(arguments...);
  const Tensors expected = f(arguments.to_device(Device::cpu())...);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "result " << i << " of " << compiled.plan());
    expect_same(actual[i], expected[i], exactly);
  }
  return compiled.plan();
}

}  // namespace

AUTODIFF_TEST(FusedProducts, TakeOperandsInEveryLayout) {
  const Tf32 tf32(true);
  const auto f = [](const Tensor& a, const Tensor& b, const Tensor& a_turned, const Tensor& b_turned) {
    const std::int64_t k = a.size(1);
    Tensors products{relu(matmul(a, b)), matmul(a_turned.transpose(), b_turned.transpose()),
                     matmul(a.flip(0), b[0].expand(b.shape()))};
    if (k > 1) products.push_back(matmul(a.narrow(1, 1, k - 1), b_turned.narrow(1, 1, k - 1).transpose()));
    return products;
  };
  for (const auto& [m, n, k] : awkward_sizes) {
    expect_as_on_the_cpu(f, small_numbers({m, k}, device), small_numbers({k, n}, device), small_numbers({k, m}, device),
                         small_numbers({n, k}, device));
  }
}

AUTODIFF_TEST(FusedProducts, GoOnToMasksResidualsAndSums) {
  const Tf32 tf32(true);
  const auto f = [](const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& residual) {
    const Tensor product = nn::linear(x, weight, bias);
    const Tensor y = where(residual > 0, product, 0) + residual;
    const Tensor rows = y.sum(1, true);
    return Tensors{product, rows, y - rows, y.mean(0), y.sum(), (y > 1).to_float().cast(DType::f64)};
  };
  for (const auto& [m, n, k] : awkward_sizes) {
    const PlanSummary plan = expect_as_on_the_cpu(f, small_numbers({m, k}, device), small_numbers({n, k}, device),
                                                  small_numbers({n}, device), small_numbers({m, n}, device));
    if (rounds_to_tf32(device) && m > 1 && n > 1 && n <= 128 && k < 192) {
      EXPECT_EQ(plan.kernels.size(), 1) << plan;
    }
  }
}

AUTODIFF_TEST(FusedProducts, RepeatToTheBitWhereTheOrderOfAddingMatters) {
  const Tf32 tf32(true);
  const auto f = [](const Tensor& a, const Tensor& b) {
    const Tensor y = tanh(matmul(a, b) / 8);
    return Tensors{y, y.sum(0), matmul(a.transpose(), y)};
  };
  for (const auto& [m, n, k] : awkward_sizes) {
    const Tensor a = Tensor::randn({m, k}, on());
    const Tensor b = Tensor::randn({k, n}, on());
    const auto compiled = compile(f);
    for (const auto& [first, second] : {std::pair(f(a, b), f(a, b)), std::pair(compiled(a, b), compiled(a, b))}) {
      for (std::size_t i = 0; i < first.size(); ++i) expect_same(second[i], first[i], exactly);
    }
  }
}

AUTODIFF_TEST(FusedProducts, KeepAnInfinityToItsOwnRow) {
  const Tf32 tf32(true);
  const auto f = [](const Tensor& a, const Tensor& b) { return Tensors{matmul(a, b) + 1}; };
  expect_as_on_the_cpu(f, floats({1, 2, INFINITY, 4, 5, 6}, {2, 3}), floats({1, 2, 3}, {3, 1}));
}

}  // namespace kindling::test
