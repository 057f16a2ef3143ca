// The layers' tuned kernels against their decompositions, on shapes that are awkward for their tiles.

#include <functional>
#include <vector>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/op_log.hpp"

namespace kindling::test {
namespace {

using Tensors = std::vector<Tensor>;
using Layer = std::function<Tensors(const Tensors&)>;

/// The outputs, and the gradients of a weighted sum of them.
Tensors both_passes(const Layer& layer, Tensors inputs, Device device, DType dtype) {
  for (Tensor& input : inputs) input = input.to_device(device).cast(dtype).require_grad();
  manual_seed(5);
  Tensors results = layer(inputs);
  Tensor total = Tensor::zeros({}, {.device = device});
  for (const Tensor& output : results)
    total += (output * Tensor::randn(output.shape(), {.dtype = DType::bf16}).to_device(device)).sum();
  for (const Tensor& gradient : grad(total, inputs)) results.push_back(gradient);
  return results;
}

struct Precision {
  DType dtype;
  bool tf32;
  double error;  ///< as a share of a result's largest element
};

/// The inputs are normal with deviation `spread`, and exact in every dtype.
void expect_like_decomposition(Device device, const Layer& layer, const std::vector<Shape>& shapes, double spread = 1,
                               Here here = {}) {
  Tensors inputs;
  for (const Shape& shape : shapes) inputs.push_back((spread * Tensor::randn(shape)).cast(DType::bf16));
  const Tensors expected = [&] {
    const Decompose guard;
    return both_passes(layer, inputs, device, DType::f64);
  }();

  std::vector<Precision> precisions{{DType::f32, false, 1e-5}};
  if (device.is_cuda()) precisions.insert(precisions.end(), {{DType::f32, true, 4e-3}, {DType::bf16, false, 2e-2}});
  const int threads = get_num_threads();
  for (const auto& [dtype, tf32, error] : precisions) {
    allow_tf32(tf32);
    set_num_threads(3);
    const Tensors actual = both_passes(layer, inputs, device, dtype);
    set_num_threads(1);
    const Tensors again = both_passes(layer, inputs, device, dtype);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "result " << i << " for " << shapes[0] << " in " << dtype
                                      << (tf32 ? ", TF32" : ""));
      expect_same(actual[i].cast(DType::f64), expected[i], {0, error * abs(expected[i]).max().item()}, here);
      expect_same(again[i], actual[i], exactly, here);
    }
  }
  allow_tf32(false);
  set_num_threads(threads);
}

void expect_convolves(Device device, const Shape& x, const Shape& weight, const nn::ConvOptions& options,
                      Here here = {}) {
  expect_like_decomposition(
      device, [&](const Tensors& t) { return Tensors{nn::conv2d(t[0], t[1], t[2], options)}; },
      {x, weight, {weight[0]}}, 1, here);
}

}  // namespace

AUTODIFF_TEST(Kernels, ConvolveAsProducts) {
  expect_convolves(device, {3, 37, 13, 11}, {70, 37, 3, 3}, {.padding = 1});
  expect_convolves(device, {2, 6, 45, 41}, {9, 2, 5, 2},
                   {.stride = {2, 1}, .padding = {3, 0}, .dilation = {1, 3}, .groups = 3});
  expect_convolves(device, {2, 130, 5, 7}, {3, 130, 1, 1}, {.stride = 3, .padding = 2});
  expect_convolves(device, {2, 1900, 3, 4}, {2, 1900, 3, 3}, {});
  expect_convolves(device, {3, 24, 13, 11}, {72, 24, 3, 3}, {.padding = 1});
  expect_convolves(device, {2, 16, 19, 14}, {48, 8, 3, 2},
                   {.stride = {2, 3}, .padding = {2, 1}, .dilation = {2, 1}, .groups = 2});
}

AUTODIFF_TEST(Kernels, ConvolveIntoWideSlabs) {
  expect_convolves(device, {3, 74, 41, 43}, {140, 37, 1, 2}, {.groups = 2});
  expect_convolves(device, {9, 40, 47, 43}, {72, 40, 2, 1}, {});
}

AUTODIFF_TEST(Kernels, ConvolveShortPatches) {
  expect_convolves(device, {5, 1, 28, 28}, {32, 1, 3, 3}, {.padding = 1});
  expect_convolves(device, {1, 2, 3, 3}, {5, 2, 3, 3}, {});
  expect_convolves(device, {3, 4, 17, 23}, {80, 4, 2, 3}, {.padding = {0, 4}});
  expect_convolves(device, {2, 3, 6, 7}, {4, 3, 4, 2}, {.padding = "same"});
  expect_convolves(device, {3, 2, 9, 75}, {3, 2, 2, 4}, {.stride = {3, 1}, .padding = 2, .dilation = {2, 1}});
  expect_convolves(device, {3, 3, 19, 23}, {68, 3, 3, 3}, {.stride = {1, 2}, .padding = {2, 1}, .dilation = {2, 1}});
  expect_convolves(device, {2, 1, 9, 70}, {12, 1, 5, 5}, {.padding = 2});
  expect_convolves(device, {3, 1, 15, 13}, {67, 1, 3, 3}, {.padding = 1});
  expect_convolves(device, {2, 3, 19, 23}, {34, 3, 3, 3}, {.stride = 2});
  expect_convolves(device, {1, 4, 1, 1}, {8, 4, 1, 1}, {});
}

AUTODIFF_TEST(Kernels, ConvolveShortPatchesOfLargeImages) {
  expect_convolves(device, {3, 2, 150, 131}, {4, 2, 1, 2}, {});
  expect_convolves(device, {3, 1, 150, 131}, {68, 1, 3, 3}, {.stride = {1, 2}, .padding = 1});
}

AUTODIFF_TEST(Kernels, ConvolveThinGroups) {
  expect_convolves(device, {7, 8, 9, 9}, {8, 1, 3, 3}, {.stride = 2, .groups = 8});
  expect_convolves(device, {2, 70, 6, 43}, {105, 2, 5, 3},
                   {.stride = {1, 2}, .padding = {1, 4}, .dilation = {1, 2}, .groups = 35});
}

AUTODIFF_TEST(Kernels, ConvolveTransposed) {
  expect_like_decomposition(
      device,
      [](const Tensors& t) {
        return Tensors{nn::conv_transpose2d(
            t[0], t[1], t[2],
            {.stride = {3, 2}, .padding = {4, 0}, .output_padding = 1, .groups = 2, .dilation = {1, 2}})};
      },
      {{3, 10, 9, 8}, {10, 35, 3, 2}, {70}});
}

AUTODIFF_TEST(Kernels, Pool) {
  const Layer layer = [](const Tensors& t) {
    return Tensors{nn::max_pool2d(t[0], 2),
                   nn::max_pool2d(t[0], {3, 2}, {.stride = {2, 1}, .padding = 1, .dilation = 2, .ceil_mode = true}),
                   nn::avg_pool2d(t[0], {3, 4}, {.stride = {2, 5}, .padding = 1, .ceil_mode = true})};
  };
  expect_like_decomposition(device, layer, {{5, 37, 21, 18}});
  expect_like_decomposition(device, layer, {{3, 12, 11, 14}});
  expect_like_decomposition(device, layer, {{2, 1, 4, 9}});
}

AUTODIFF_TEST(Kernels, TakeRows) {
  const Layer layer = [](const Tensors& t) {
    const Shape row = t[1].shape();
    return Tensors{nn::layer_norm(t[0], row, t[1], t[2]), nn::layer_norm(t[0], row),
                   nn::rms_norm(t[0], row, t[1], 1e-6), nn::softmax(t[0], 1), nn::log_softmax(t[0], 1)};
  };
  for (const std::int64_t length : {4, 20, 37, 128, 388, 516, 1540, 2051, 8192, 8196})
    expect_like_decomposition(device, layer, {{35, length}, {length}, {length}});
}

AUTODIFF_TEST(Kernels, ScoreClasses) {
  for (const Shape& shape : {Shape{7, 3}, Shape{9001, 65}, Shape{37, 1031}}) {
    const IntTensor targets = IntTensor::randint(shape[1], {shape[0]}, on());
    const Layer layer = [&](const Tensors& t) {
      return Tensors{nn::cross_entropy(t[0], targets, {.ignore_index = 1}),
                     nn::cross_entropy(t[0], targets, {.reduction = Reduction::none, .label_smoothing = 0.25})};
    };
    expect_like_decomposition(device, layer, {shape});
  }
}

AUTODIFF_TEST(Kernels, NormaliseBatches) {
  const Layer layer = [](const Tensors& t) {
    return Tensors{nn::batch_norm(t[0], {}, {}, t[1], t[2], {.training = true})};
  };
  for (const Shape& shape : {Shape{3, 2053}, Shape{40001, 3}, Shape{9, 37, 13, 11}})
    expect_like_decomposition(device, layer, {shape, {shape[1]}, {shape[1]}});
}

AUTODIFF_TEST(Kernels, Attend) {
  struct Sizes {
    std::int64_t queries, keys, features, width;
  };
  for (const Sizes& n : {Sizes{64, 64, 32, 32}, Sizes{131, 131, 64, 64}, Sizes{70, 150, 7, 75}, Sizes{150, 33, 136, 8},
                         Sizes{1, 97, 16, 16}, Sizes{200, 270, 24, 40}}) {
    const BoolTensor mask = BoolTensor::bernoulli({2, 1, n.queries, n.keys}, 0.5, on()) &
                            (IntTensor::arange(n.queries, on()) != 5).unsqueeze(1);
    for (const nn::AttentionOptions& options : {nn::AttentionOptions{},
                                                {.is_causal = true},
                                                {.allowed = mask, .dropout_p = 0.25, .is_causal = n.queries > 64}}) {
      const Layer layer = [&](const Tensors& t) {
        return Tensors{nn::scaled_dot_product_attention(t[0].transpose(1, 2), t[1], t[2], options)};
      };
      if (n.queries == 1 && options.is_causal) continue;  // With one key to see, two of the gradients are 0.
      expect_like_decomposition(device, layer,
                                {{2, n.queries, 3, n.features}, {2, 3, n.keys, n.features}, {2, 1, n.keys, n.width}});
    }
  }
}

AUTODIFF_TEST(Kernels, Recur) {
  struct Sizes {
    std::int64_t steps, rows, hidden;
  };
  for (const Sizes& n : {Sizes{9, 5, 37}, Sizes{17, 3, 128}, Sizes{3, 2, 350}, Sizes{4, 301, 6}, Sizes{1, 2, 64},
                         Sizes{6, 3, 65}, Sizes{5, 2, 131}, Sizes{5, 19, 256}, Sizes{2, 301, 70}}) {
    const auto check = [&](int gates, const Layer& layer, Here here = {}) {
      const std::int64_t all = gates * n.hidden;
      expect_like_decomposition(
          device, layer, {{n.steps, n.rows, 11}, {1, n.rows, n.hidden}, {all, 11}, {all, n.hidden}, {all}, {all}}, 0.1,
          here);
    };
    const auto weights = [](const Tensors& t) { return std::vector<nn::RecurrentWeights>{{t[2], t[3], t[4], t[5]}}; };
    check(1, [&](const Tensors& t) { return Tensors{std::get<0>(nn::rnn(8 * t[0], t[1], weights(t)))}; });
    check(3, [&](const Tensors& t) { return Tensors{std::get<0>(nn::gru(8 * t[0], t[1], weights(t)))}; });
    check(4, [&](const Tensors& t) {
      const auto [output, state] = nn::lstm(8 * t[0], nn::LSTMState{t[1], -t[1]}, weights(t));
      return Tensors{output, std::get<1>(state)};
    });
  }
}

namespace {

/// One of each layer that has kernels.
struct Menagerie : nn::Module {
  nn::Sequential image{nn::Conv2d{2, 4, 3},          nn::BatchNorm2d{4}, nn::MaxPool2d{2},
                       nn::ConvTranspose2d{4, 8, 2}, nn::AvgPool2d{2},   nn::GroupNorm{2, 8}};
  nn::LSTM lstm{8, 8};
  nn::GRU gru{8, 8};
  nn::RNN rnn{8, 8};
  nn::TransformerEncoderLayer encoder{8, 2, {.dim_feedforward = 8}};

  Tensor operator()(const Tensor& x) const {
    const Tensor sequence = image(x).flatten(2).permute({2, 0, 1});
    return encoder(std::get<0>(rnn(std::get<0>(gru(std::get<0>(lstm(sequence))))))).mean(0);
  }

  KINDLING_FIELDS(image, lstm, gru, rnn, encoder)
};

}  // namespace

AUTODIFF_TEST(Kernels, AreWhatTrainingReaches) {
  using enum OpId;
  const std::pair<OpId, int> expected[] = {{convolution, 2},
                                           {transposed_convolution, 1},
                                           {convolution_weight_gradient, 2},
                                           {max_pool, 1},
                                           {max_pool_gradient, 1},
                                           {sum_pool, 1},
                                           {sum_pool_gradient, 1},
                                           {normalize_columns, 1},
                                           {normalize_columns_gradient, 1},
                                           {normalize, 3},
                                           {normalize_gradient, 3},
                                           {recurrence, 3},
                                           {attention, 1},
                                           {recurrence_gradient, 3},
                                           {attention_gradient, 1},
                                           {linear, 9},
                                           {cross_entropy, 1},
                                           {adam, 1},
                                           {unfold, 0},
                                           {exp, 0},
                                           {tanh, 0},
                                           {rsqrt, 0}};
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const bool is_compiled : {false, true}) {
      if (dtype == DType::bf16 && !device.is_cuda()) continue;
      OpLog& log = OpLog::over(device.inner());
      const Device logged = autodiff(log.device());
      Menagerie model;
      model.to(logged);
      optim::AdamW optimizer(model.parameters());
      std::function step = [&](const Tensor& x, const IntTensor& y) {
        const Autocast guard(dtype);
        optimizer.step(nn::cross_entropy(model(x), y).backward());
      };
      if (is_compiled) step = compile(step);
      step(Tensor::randn({3, 2, 8, 8}, {.device = logged}), IntTensor::randint(0, 8, {3}, {.device = logged}));
      for (const auto& [id, count] : expected) EXPECT_EQ(log.count(id), count) << name_of(id) << " in " << dtype;
    }
  }
}

}  // namespace kindling::test
