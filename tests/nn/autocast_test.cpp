#include <thread>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {

BACKEND_TEST(Autocast, LowersProductsAndWidensNormsAndLosses) {
  const Tensor x = floats({1 + 0x1p-10, 2, 3, 4}, {2, 2});
  const Tensor half = x.cast(DType::bf16);
  const Tensor identity = Tensor::eye(2, on());
  const Autocast guard{DType::bf16};
  for (const Tensor& product : {matmul(x, identity), nn::linear(half, identity), einsum("ij,jk", x, identity)}) {
    expect_same(product, floats({1, 2, 3, 4}, {2, 2}, DType::bf16), exactly);
  }
  for (const Tensor& y :
       {softmax(half), nn::layer_norm(half, 2), nn::cross_entropy(half, ints({0, 1})), nn::mse_loss(half, half)}) {
    EXPECT_EQ(y.dtype(), DType::f32);
  }
  EXPECT_EQ((x * x).dtype(), DType::f32);
  EXPECT_EQ(matmul(x.cast(DType::f64), x).dtype(), DType::f64);
  EXPECT_EQ(matmul(x.to_int(), x.to_int()).dtype(), DType::i64);
}

TEST(Autocast, NestsAndBelongsToItsThread) {
  const Tensor x = Tensor::ones({2, 2});
  const Autocast guard{DType::f16};
  {
    const Autocast off{DType::f32};
    EXPECT_EQ(matmul(x, x).dtype(), DType::f32);
  }
  expect_error([] { const Autocast bad{DType::f64}; }, {"Autocast", "f64", "bf16"});
  EXPECT_EQ(matmul(x, x).dtype(), DType::f16);
  std::jthread([&] { EXPECT_EQ(matmul(x, x).dtype(), DType::f32); }).join();
}

AUTODIFF_TEST(Autocast, GradientsFollowTheForwardPassWhereverBackwardRuns) {
  const Parameter w = floats({1 + 0x1p-10}, {1, 1});
  const auto loss = [&] { return matmul(w, w).sum(); };
  const Tensor in_full = loss();
  Tensor recomputed;
  {
    const Autocast guard;
    expect_values(in_full.backward().at(w), {2 + 0x1p-9}, exactly);
    expect_same(loss().backward().at(w), floats({2}, {1, 1}), exactly);
    recomputed = checkpoint([](const Tensor& x) { return matmul(x, x); }, {w});
  }
  expect_same(recomputed.backward().at(w), floats({2}, {1, 1}), exactly);
}

BACKEND_TEST(Autocast, SelectsAPlan) {
  const auto square = compile([](const Tensor& x) { return matmul(x, x); });
  const Tensor x = Tensor::ones({2, 2}, on());
  for (const DType dtype : {DType::f32, DType::bf16, DType::f32, DType::f16, DType::bf16}) {
    const Autocast guard{dtype};
    EXPECT_EQ(square(x).dtype(), dtype);
  }
  EXPECT_EQ(square.plan_count(), 3);
}

AUTODIFF_TEST(Autocast, TrainsF32ParametersInACompiledStep) {
  nn::Linear layer{16, 4};
  layer.to(device);
  optim::AdamW optimizer(layer.parameters(), {.lr = 0.05});
  const auto step = compile([&](const Tensor& x, const IntTensor& y) {
    const Autocast guard{DType::bf16};
    Tensor loss = nn::cross_entropy(layer(x), y);
    optimizer.step(loss.backward());
    return loss;
  });
  const Tensor x = Tensor::randn({64, 16}, on());
  const IntTensor y = x.narrow(1, 0, 4).argmax(1);
  const double first = step(x, y).item();
  for (int i = 0; i < 60; ++i) step(x, y);
  EXPECT_LT(step(x, y).item(), first / 5);
  EXPECT_EQ(layer.weight.dtype(), DType::f32);
  EXPECT_NE(to_string(step.plan()).find("bf16[64, 4]"), std::string::npos) << step.plan();
}

}  // namespace kindling::test
