// What the table of ops does not cover: the modules, extreme inputs, and which kernels training reaches.

#include <cmath>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/op_log.hpp"

namespace kindling::test {

BACKEND_TEST(Softmax, SurvivesExtremeLogits) {
  const Tensor x = floats({1000, 1000, -INFINITY, 0, -200, -1e30}, {2, 3});
  expect_values(nn::Softmax()(x), {0.5, 0.5, 0, 1, 0, 0});
  expect_values(nn::LogSoftmax(1)(x), {-std::log(2), -std::log(2), -INFINITY, 0, -200, -1e30});
  expect_values(softmax(floats({NAN, 1, 1, NAN, -INFINITY, -INFINITY}, {3, 2})), {NAN, NAN, NAN, NAN, NAN, NAN});
  expect_values(softmax(floats({7}, {})), {1});
  expect_error([&] { softmax(x, 2); }, {"softmax", "axis 2", "[2, 3]"});
}

BACKEND_TEST(Norms, ALargeMeanCostsNoPrecision) {
  const Tensor x = IntTensor::randint(-8, 9, {5, 301}, on()).to_float();
  expect_same(nn::layer_norm(x + 1e6, 301), nn::layer_norm(x, 301));
}

BACKEND_TEST(Norms, CoverSeveralAxesAndTakeABiasAlone) {
  const Tensor x = floats({1, 3, 1, 3, 0, 0, 4, 4}, {2, 2, 2});
  expect_values(nn::layer_norm(x, {2, 2}, {}, floats({10, 20, 30, 40}, {2, 2}), 0), {9, 21, 29, 41, 9, 19, 31, 41});
  expect_values(nn::rms_norm(floats({3, -4, 0, 0}), 4), {1.2, -1.6, 0, 0});
  expect_error([&] { nn::layer_norm(x, {4}); }, {"layer_norm", "[2, 2, 2]", "[4]"});
  expect_error([&] { nn::rms_norm(x, 2, floats({1})); }, {"rms_norm", "weight", "[1]", "[2]"});
  expect_error([&] { nn::layer_norm(x, 2, {}, {}, -1); }, {"layer_norm", "eps"});
}

TEST(Norms, ModulesHavePyTorchsParameters) {
  const nn::LayerNorm full{{2, 3}};
  ASSERT_EQ(full.parameters().size(), 2);
  EXPECT_EQ(full.parameters()[1].name(), "bias");
  expect_same(*full.weight, Tensor::ones({2, 3}));
  expect_same(*full.bias, Tensor::zeros({2, 3}));
  EXPECT_EQ(nn::LayerNorm(3, {.bias = false}).parameters().size(), 1);
  EXPECT_TRUE(nn::LayerNorm(3, {.elementwise_affine = false}).parameters().empty());
  EXPECT_EQ(nn::RMSNorm{3}.parameters().at(0).name(), "weight");
}

AUTODIFF_TEST(Norms, TrainingReachesEachKernelOnce) {
  OpLog& log = OpLog::over(device.inner());
  nn::LayerNorm norm{8};
  norm.to(autodiff(log.device()));
  const Tensor x = Tensor::randn({40, 8}, on()).to_device(autodiff(log.device())).require_grad();
  const Tensor weights = Tensor::randn({40, 8}, on());
  const auto gradients = [&] { return (log_softmax(norm(x)) * weights).sum().backward(); };
  const Gradients fused = gradients();
  for (const OpId id : {OpId::normalize, OpId::normalize_gradient, OpId::softmax, OpId::softmax_gradient}) {
    EXPECT_EQ(log.count(id), 1) << name_of(id);
  }
  EXPECT_EQ(log.count(OpId::exp) + log.count(OpId::rsqrt), 0);

  const Decompose guard;
  const Gradients plain = gradients();
  EXPECT_EQ(log.count(OpId::normalize), 1);
  for (const Tensor& input : {x, norm.weight->value(), norm.bias->value()}) {
    expect_same(fused.at(input), plain.at(input), {.relative = 1e-5, .absolute = 1e-5});
  }
}

}  // namespace kindling::test
