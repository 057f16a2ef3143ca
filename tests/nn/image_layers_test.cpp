// Convolution, pooling, and the batch and group norms: what the table of ops and the parity check do not cover.

#include <cmath>

#include "kindling/detail/dispatch.hpp"
#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"
#include "support/op_log.hpp"

namespace kindling::test {

TEST(Conv, StartsAsPyTorchsDoes) {
  const nn::Conv2d conv{8, 64, {3, 5}, {.groups = 2}};
  const nn::ConvTranspose1d transposed{64, 12, 10, {.groups = 2, .bias = false}};
  EXPECT_EQ(conv.weight.shape(), Shape({64, 4, 3, 5}));
  EXPECT_EQ(transposed.weight.shape(), Shape({64, 6, 10}));
  EXPECT_FALSE(transposed.bias);
  for (const Tensor& weights : {conv.weight.value(), transposed.weight.value(), conv.bias->value()}) {
    const double share = abs(weights).max().item() * std::sqrt(60);
    EXPECT_TRUE(share > 0.85 && share <= 1) << share;
  }
}

BACKEND_TEST(Conv, RefusesWhatDoesNotFit) {
  const Tensor x = Tensor::ones({2, 3, 4, 5}, on());
  const Tensor weight = Tensor::ones({6, 3, 2, 2}, on());
  expect_error([&] { nn::conv2d(x[0][0], weight); }, {"conv2d", "[4, 5]", "[n, channels, height, width]"});
  expect_error([&] { nn::conv2d(x, weight[0]); }, {"conv2d", "weight", "[3, 2, 2]"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.groups = 2}); }, {"conv2d", "3 channels", "takes 6"});
  expect_error([&] { nn::conv2d(x, weight, floats({1})); }, {"conv2d", "bias", "[1]", "[6]"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.dilation = 4}); }, {"conv2d", "5 cells", "[2, 3, 4, 5]"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.stride = 0}); }, {"conv2d", "stride is 0"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.padding = {1, 2, 3}}); }, {"conv2d", "padding has 3 values"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.stride = 2, .padding = "same"}); }, {"same", "stride of 1"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.padding = "full"}); }, {"padding", "full"});
  expect_error([&] { nn::conv2d(x, weight, {}, {.padding = 1 << 29}); }, {"conv2d", "longer than"});
  expect_error([&] { nn::conv1d(Tensor(), weight); }, {"conv1d", "undefined"});
  expect_error([&] { nn::conv_transpose2d(x, weight.transpose(0, 1), {}, {.padding = 3}); },
               {"conv_transpose2d", "-1 cells"});
  expect_error([] { nn::ConvTranspose2d(2, 2, 3, {.output_padding = 1}); }, {"ConvTranspose2d", "output_padding"});
  expect_error([] { nn::Conv1d(4, 3, 3, {.groups = 2}); }, {"Conv1d", "multiples of groups = 2"});
}

BACKEND_TEST(Conv, KeepsItsChannelsLastThroughElementwiseOps) {
  const Tensor y = nn::conv2d(Tensor::randn({2, 3, 4, 5}, on()), Tensor::randn({6, 3, 1, 1}, on()));
  const auto f = [gain = Tensor::randn({6, 1, 1}, on())](const Tensor& x) { return where(x > 0, x * gain, 0); };
  EXPECT_TRUE(f(y).permute({0, 2, 3, 1}).is_contiguous());
  expect_same(f(y), f(y.contiguous()), exactly);
  EXPECT_TRUE((y + y.contiguous()).is_contiguous());
}

AUTODIFF_TEST(Conv, FollowsAutocast) {
  nn::Conv1d conv{2, 3, 2};
  conv.to(device);
  const Autocast guard;
  const Tensor y = conv(Tensor::ones({2, 4}, on()));
  EXPECT_EQ(y.dtype(), DType::bf16);
  expect_same(y.sum().backward().at(conv.weight), Tensor::full({3, 2, 2}, 3));
}

AUTODIFF_TEST(Pool, GivesTheFirstOfEqualsTheGradientAndLetsNanWin) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor x = floats({4, 4, 1, 2, NAN, 3, -INFINITY, -INFINITY, -INFINITY}, {1, 9}, dtype).require_grad();
    const Tensor y = nn::max_pool1d(x, 3);
    expect_values(y, {4, NAN, -INFINITY});
    expect_values(y.sum().backward().at(x), {1, 0, 0, 0, 1, 0, 1, 0, 0});
    const Tensor low = floats({-INFINITY, -INFINITY, 1, 2}, {1, 4}, dtype).require_grad();
    expect_values(nn::max_pool1d(low, 3, {.stride = 1, .padding = 1}).sum().backward().at(low), {1, 0, 1, 2});
  }
}

BACKEND_TEST(Pool, AveragesALargeWindowPrecisely) {
  expect_values(nn::adaptive_avg_pool1d(Tensor::full({1, 400000}, 0.1, on()), 2), {0.1, 0.1});
}

TEST(Pool, TakesAStrideAfterTheKernelAsPyTorchsDoes) {
  const Tensor x = Tensor::ones({1, 8, 8});
  EXPECT_EQ((nn::MaxPool2d{4, 2}(x).shape()), Shape({1, 3, 3}));
  EXPECT_EQ((nn::Conv2d{1, 1, 3, 2}(x).shape()), Shape({1, 3, 3}));
  EXPECT_EQ(nn::adaptive_avg_pool2d(x, Shape{2, 3}).shape(), Shape({1, 2, 3}));
}

BACKEND_TEST(BatchNorm, ReadsTensorsButUpdatesOnlyStates) {
  const Tensor x = floats({2, 6}, {2, 1});
  const auto evaluate = compile([](const Tensor& y, const Tensor& mean, const Tensor& variance) {
    return nn::batch_norm(y, mean, variance, {}, {}, {.eps = 0});
  });
  expect_values(evaluate(x, floats({2}), floats({4})), {0, 2});
  expect_error([&] { nn::batch_norm(x, floats({0}), floats({1}), {}, {}, {.training = true}); },
               {"batch_norm", "States"});
  const State mean(floats({0}));
  const State variance(floats({1}));
  nn::batch_norm(x, mean, variance, {}, {}, {.training = true});
  expect_values(cat({mean.value(), variance.value()}), {0.4, 1.7});
}

BACKEND_TEST(Pool, RefusesWhatDoesNotFit) {
  const Tensor x = Tensor::ones({2, 3, 4, 5}, on());
  expect_error([&] { nn::max_pool2d(x, 5); }, {"max_pool2d", "5 cells", "[2, 3, 4, 5]"});
  expect_error([&] { nn::avg_pool2d(x, 2, {.padding = 2}); }, {"avg_pool2d", "half the kernel"});
  expect_error([&] { nn::avg_pool2d(x, 2, {.divisor_override = 0}); }, {"avg_pool2d", "divisor_override"});
  expect_error([&] { nn::max_pool1d(x, 2); }, {"max_pool1d", "[n, channels, length]"});
  expect_error([&] { nn::adaptive_avg_pool2d(x, 0); }, {"adaptive_avg_pool2d", "output_size is 0"});
  expect_error([&] { nn::adaptive_max_pool2d(x.narrow(2, 0, 0), 1); }, {"adaptive_max_pool2d", "empty"});
}

BACKEND_TEST(BatchNorm, KeepsItsRunningStatisticsInACheckpoint) {
  const Scratch folder;
  for (const bool is_compiled : {false, true}) {
    const auto call = [&](const nn::BatchNorm1d& norm, const Tensor& x) {
      const auto forward = [&](const Tensor& input) { return norm(input); };
      return is_compiled ? compile(forward)(x) : forward(x);
    };
    nn::BatchNorm1d trained{1};
    trained.to(device);
    call(trained, floats({2, 6}, {2, 1}));
    save(folder.path("norm.safetensors"), trained);

    nn::BatchNorm1d fresh{1};
    fresh.to(device);
    load(folder.path("norm.safetensors"), fresh);
    fresh.eval();
    expect_values(call(fresh, floats({3}, {1, 1})), {1.994103});
    expect_values(fresh.running_mean->value(), {0.4});
    expect_values(fresh.running_var->value(), {1.7});
    expect_values(fresh.num_batches_tracked->value(), {1});
  }
}

BACKEND_TEST(BatchNorm, LosesNoPrecisionToALargeMean) {
  const Tensor x = IntTensor::randint(-8, 9, {301, 5}, on()).to_float();
  const auto normalised = [](const Tensor& input) { return nn::batch_norm(input, {}, {}, {}, {}, {.training = true}); };
  expect_same(normalised(x + 1e6), normalised(x));
}

BACKEND_TEST(BatchNorm, RefusesWhatDoesNotFitAndThenChangesNothing) {
  nn::BatchNorm2d norm{3};
  norm.to(device);
  expect_error([&] { norm(Tensor::ones({2, 3}, on())); }, {"BatchNorm2d", "[2, 3]", "height, width"});
  expect_error([&] { norm(Tensor::ones({2, 4, 1, 1}, on())); }, {"BatchNorm2d", "[3]", "4 channels"});
  expect_error([&] { norm(Tensor::ones({1, 3, 1, 1}, on())); }, {"BatchNorm2d", "more than one value"});
  expect_values(norm.num_batches_tracked->value(), {0});
  EXPECT_EQ(norm(Tensor::ones({0, 3, 2, 2}, on())).shape(), Shape({0, 3, 2, 2}));
  expect_values(norm.running_var->value(), {1, 1, 1});
  expect_error([&] { nn::batch_norm(Tensor::ones({2, 3}, on()), {}, {}); }, {"batch_norm", "running statistics"});
  expect_error([] { nn::BatchNorm1d(3, {.momentum = 2}); }, {"BatchNorm1d", "momentum is 2"});
  expect_error([] { nn::GroupNorm(4, 6); }, {"GroupNorm", "6 channels", "4 equal groups"});
  expect_error([&] { nn::group_norm(floats({1, 2}), 1); }, {"group_norm", "[n, channels, ...]"});
}

// The table differentiates twice in f64, where these ops are decomposed. In f32 their own rules are at work.
AUTODIFF_TEST(Conv, HasTheSameSecondDerivativesWithKernelsAsWithout) {
  const Tensor images = Tensor::randn({2, 4, 6, 6}, on());
  const Tensor weights = Tensor::randn({6, 2, 3, 3}, on()) / 4;
  const auto gradients_of_a_penalty = [&](DType dtype) {
    const Tensor x = images.cast(dtype).require_grad();
    const Tensor w = weights.cast(dtype).require_grad();
    const Tensor y = tanh(nn::avg_pool2d(nn::conv2d(x, w, {}, {.padding = 1, .groups = 2}), 2)).sum();
    const std::vector<Tensor> first = grad(y, {x, w}, {.create_graph = true});
    return grad(square(first[0]).sum() + square(first[1]).mean(), {x, w});
  };
  const std::vector<Tensor> actual = gradients_of_a_penalty(DType::f32);
  const std::vector<Tensor> expected = gradients_of_a_penalty(DType::f64);
  for (const int i : {0, 1}) expect_same(actual[i], expected[i].cast(DType::f32), {1e-4, 1e-4});
}

TEST(Conv, WeightGradientMatchesItsDecomposition) {
  OpLog& log = OpLog::over(Device::cpu());
  const Tensor x = Tensor::randn({2, 4, 6, 6}, {.device = autodiff(log.device())});
  const Tensor w = Tensor::randn({6, 2, 3, 3}, {.device = x.device()}).require_grad();
  std::ignore = nn::conv2d(x, w, {}, {.stride = 2, .padding = 1, .groups = 2}).sum().backward();
  const auto call = std::ranges::find(log.calls, OpId::convolution_weight_gradient,
                                      [](const OpLog::Call& logged) { return logged.op.id; });
  ASSERT_NE(call, log.calls.end());

  const Tensor first = Tensor::randn(call->inputs[0].layout.shape);
  const Tensor second = Tensor::randn(call->inputs[1].layout.shape);
  const auto run_in = [&](DType dtype) {
    return Tensor(detail::run_op(call->op, first.cast(dtype).raw(), second.cast(dtype).raw())).cast(DType::f32);
  };
  expect_same(run_in(DType::f32), run_in(DType::f64), {1e-5, 1e-5});
}

TEST(Conv, MayGainABiasOrLoseIt) {
  nn::Conv1d conv{1, 1, 1, {.bias = false}};
  conv.bias = Parameter(Tensor::from({3}));
  expect_values(conv(Tensor::zeros({1, 1, 2})), {3, 3});
  conv.bias = {};
  expect_values(conv(Tensor::zeros({1, 1, 2})), {0, 0});
}

}  // namespace kindling::test
