// Attention and the recurrent layers: what the table of ops and the parity check do not cover.

#include <cmath>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {

BACKEND_TEST(Attention, DropsWeightsAfreshOnEachCompiledCall) {
  const Tensor zeros = Tensor::zeros({64, 1}, on());
  const auto weights = [&](const Tensor& identity) {
    return nn::scaled_dot_product_attention(zeros, zeros, identity, {.dropout_p = 0.25});
  };
  const auto compiled = compile(weights);
  const Tensor identity = Tensor::eye(64, on());
  manual_seed(3);
  const Tensor first = compiled(identity);
  const Tensor second = compiled(identity);
  EXPECT_FALSE(equal(first, second));
  EXPECT_NEAR((first == 0).to_float().mean().item(), 0.25, 0.03);
  expect_same(first, (first != 0).to_float() / 48);
  manual_seed(3);
  expect_same(weights(identity), first, exactly);
  expect_same(weights(identity), second, exactly);
  expect_same(nn::scaled_dot_product_attention(zeros, zeros, identity, {.dropout_p = 1}), zeros_like(identity));
}

BACKEND_TEST(Attention, TreatsAScoreOfMinusInfinityAsMasked) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor ones = Tensor::ones({2, 1}, on(dtype));
    expect_values(nn::scaled_dot_product_attention(ones, ones * -INFINITY, ones), {0, 0});
  }
}

TEST(Transformer, TakesItsActivationInAnyForm) {
  const Tensor x = Tensor::randn({3, 2, 4});
  const nn::TransformerEncoderLayer layer{4, 2, {.dim_feedforward = 8, .dropout = 0, .activation = "gelu"}};
  for (const nn::ActivationFunction& activation :
       std::initializer_list<nn::ActivationFunction>{gelu, nn::GELU{}, std::string("gelu")}) {
    expect_same(nn::transformer_encoder_layer(x, 2, layer.weights(), {}, {.dropout = 0, .activation = activation}),
                layer(x), exactly);
  }
  EXPECT_FALSE(equal(nn::transformer_encoder_layer(x, 2, layer.weights(), {}, {.dropout = 0}), layer(x)));
}

TEST(Recurrent, GivesTheSameStepByStep) {
  const nn::LSTM lstm{2, 3};
  const Tensor x = Tensor::randn({4, 5, 2});
  std::optional<nn::LSTMState> state;
  for (int step = 0; step < 3; ++step) state = std::get<1>(lstm(x.narrow(0, step, 1), state));
  const auto [h, c] = state.value_or(nn::LSTMState());
  const Tensor last = std::get<0>(lstm(x))[3];
  expect_same(std::get<0>(nn::lstm(x.narrow(0, 3, 1), {h, c}, lstm.weights()))[0], last);
  expect_same(std::get<0>(nn::lstm_cell(x[3], {h[0], c[0]}, lstm.weights()[0])), last);
}

BACKEND_TEST(Attention, RefusesWhatDoesNotFit) {
  const Tensor x = Tensor::ones({2, 3, 4}, on());
  const auto attend = nn::scaled_dot_product_attention;
  expect_error([&] { attend(x, x.transpose(), x, {}); }, {"scaled_dot_product_attention", "[2, 4, 3]"});
  expect_error([&] { attend(x, x, Tensor::ones({5, 3, 4}, on()), {}); }, {"scaled_dot_product_attention", "[5]"});
  expect_error([&] { attend(x, x, x, {.allowed = bools({1, 0})}); }, {"mask", "[2]", "[2, 3, 3]"});
  expect_error([&] { attend(x, x, x, {.dropout_p = -1}); }, {"dropout_p", "-1"});
  expect_error([] { nn::MultiheadAttention(6, 4); }, {"MultiheadAttention", "6 features", "4 heads"});
  expect_error([] { nn::TransformerEncoderLayer(4, 2, {.activation = "swish"}); }, {"activation", "swish"});

  nn::MultiheadAttention layer{4, 2};
  layer.to(device);
  expect_error([&] { layer(x, x[0], x[0]); }, {"multi_head_attention", "[tokens, n, features]"});
  expect_error([&] { layer(x, x, x.narrow(0, 0, 1)); }, {"multi_head_attention", "value [1, 3, 4]"});
  expect_error([&] { layer(x, x.narrow(2, 0, 3), x); }, {"key", "[2, 3, 3]", "4 features"});
  expect_error([&] { layer(x, x, x, {.key_allowed = BoolTensor::ones({2, 3}, on())}); }, {"key_allowed", "[3, 2]"});
  expect_error([&] { layer(x, x, x, {.allowed = BoolTensor::ones({3, 3}, on())}); }, {"allowed", "[2, 2]"});
}

TEST(Attention, StartsAsPyTorchsDoes) {
  const nn::MultiheadAttention layer{24, 2};
  EXPECT_NEAR(abs(*layer.in_proj_weight).max().item(), std::sqrt(6.0 / (4 * 24)), 0.005);
  EXPECT_NEAR(abs(layer.out_proj.weight).max().item(), 1 / std::sqrt(24), 0.005);
  expect_same(*layer.in_proj_bias, Tensor::zeros({72}));
  expect_same(*layer.out_proj.bias, Tensor::zeros({24}));
}

BACKEND_TEST(Sequences, DropOutOnlyWhileTraining) {
  nn::TransformerDecoderLayer decoder{8, 2, {.dim_feedforward = 8}};
  nn::MultiheadAttention attention{8, 2, {.dropout = 0.5}};
  nn::GRU stacked{8, 8, {.num_layers = 2, .dropout = 0.5}};
  nn::GRU single{8, 8, {.dropout = 0.5}};
  const Tensor x = Tensor::randn({5, 3, 8}, on());
  const auto check = [&](nn::Module& layer, const std::function<Tensor()>& call, bool drops) {
    layer.to(device);
    EXPECT_NE(equal(call(), call()), drops);
    layer.eval();
    EXPECT_TRUE(equal(call(), call()));
  };
  check(decoder, [&] { return decoder(x, x); }, true);
  check(attention, [&] { return attention(x, x, x); }, true);
  check(stacked, [&] { return std::get<0>(stacked(x)); }, true);
  check(single, [&] { return std::get<0>(single(x)); }, false);
}

TEST(Recurrent, StartsAsPyTorchsDoes) {
  const nn::LSTM lstm{3, 25, {.num_layers = 2, .bidirectional = true}};
  const std::vector<Parameter> parameters = lstm.parameters();
  ASSERT_EQ(parameters.size(), 16);
  EXPECT_EQ(parameters[12].name(), "weight_ih_l1_reverse");
  EXPECT_EQ(parameters[12].shape(), Shape({100, 50}));
  for (const Parameter& parameter : parameters)
    EXPECT_NEAR(abs(parameter).max().item(), 0.19, 0.01) << parameter.name();
}

BACKEND_TEST(Recurrent, SaturatesAndKeepsNan) {
  nn::LSTMCell cell{1, 9, {.bias = false}};
  cell.to(device);
  cell.weight_ih.assign(Tensor::ones({36, 1}));
  const auto [h, c] = cell(floats({1e30, -1e30, 100, -100, NAN}, {5, 1}));
  expect_values(c.narrow(1, 0, 1), {1, 0, 1, 0, NAN});
  expect_values(h.narrow(1, 8, 1), {std::tanh(1), 0, std::tanh(1), 0, NAN});
}

AUTODIFF_TEST(Recurrent, PassesAGradientThroughTheLastCellStateAlone) {
  nn::LSTM lstm{2, 3};
  lstm.to(device);
  const Tensor x = Tensor::randn({4, 2}, on()).require_grad();
  const auto gradient = [&](bool create_graph) {
    return grad(std::get<1>(std::get<1>(lstm(x))).sum(), {x}, {.create_graph = create_graph})[0];
  };
  const Tensor fused = gradient(false);
  expect_same(gradient(true), fused);
  const Decompose guard;
  expect_same(gradient(false), fused);
}

BACKEND_TEST(Recurrent, RefusesWhatDoesNotFit) {
  nn::GRU gru{4, 5};
  gru.to(device);
  const Tensor x = Tensor::ones({2, 3, 4}, on());
  expect_error([&] { gru(x.unsqueeze(0)); }, {"gru", "[1, 2, 3, 4]", "[steps, n, features]"});
  expect_error([&] { gru(x.narrow(0, 0, 0)); }, {"gru", "at least one step"});
  expect_error([&] { gru(x.narrow(2, 0, 3)); }, {"gru", "3 features", "takes 4"});
  expect_error([&] { gru(x, Tensor::ones({3, 5}, on())); }, {"gru", "state", "[3, 5]", "[1, 3, 5]"});
  expect_error([&] { nn::lstm(x, {}, {{gru.layers[0].weight_ih, gru.layers[0].weight_hh}}); },
               {"lstm", "[15, 4]", "[20, 4]"});
  expect_error([&] { nn::rnn(x, {}, {}); }, {"rnn", "0 sets of weights"});
  expect_error([&] { nn::GRUCell(4, 5)(x); }, {"gru_cell", "[n, features]"});
  expect_error([&] { nn::RNN(4, 5, {.nonlinearity = nn::Nonlinearity::selu})(x); }, {"rnn", "tanh or relu"});
  expect_error([] { nn::LSTM(4, 0); }, {"LSTM", "hidden_size 0"});
  expect_error([] { nn::LSTM(4, 5, {.num_layers = 0}); }, {"LSTM", "num_layers is 0"});
}

}  // namespace kindling::test
