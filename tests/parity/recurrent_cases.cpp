#include "kindling/nn/recurrent.hpp"
#include "trial.hpp"

namespace kindling::parity {
namespace {

std::vector<Tensor> flattened(const std::tuple<Tensor, Tensor>& both) { return {std::get<0>(both), std::get<1>(both)}; }

std::vector<Tensor> flattened(const std::tuple<Tensor, nn::LSTMState>& all) {
  const auto& [output, state] = all;
  return {output, std::get<0>(state), std::get<1>(state)};
}

}  // namespace

PARITY_CASE(rnn) {
  nn::RNN layer{3, 5};
  differentiate(layer, [&] { return flattened(layer(floats(0))); });
}
PARITY_CASE(rnn_with_every_option) {
  nn::RNN layer{3, 5, {2, nn::Nonlinearity::relu, false, true, 0, true}};
  differentiate(layer, [&] { return flattened(layer(floats(0), floats(1))); });
}
PARITY_CASE(gru_unbatched) {
  nn::GRU layer{3, 11, {.batch_first = true}};
  differentiate(layer, [&] { return flattened(layer(floats(0), floats(1))); });
}
PARITY_CASE(gru_stacked_and_bidirectional) {
  nn::GRU layer{3, 5, {.num_layers = 3, .bidirectional = true}};
  differentiate(layer, [&] { return flattened(layer(floats(0), floats(1))); });
}
PARITY_CASE(lstm_without_bias) {
  nn::LSTM layer{3, 19, {.bias = false}};
  differentiate(layer, [&] { return flattened(layer(floats(0))); });
}
PARITY_CASE(lstm_with_every_option) {
  nn::LSTM layer{3, 5, {.num_layers = 2, .batch_first = true, .bidirectional = true}};
  differentiate(layer, [&] { return flattened(layer(floats(0), {floats(1), floats(2)})); });
}

PARITY_CASE(rnn_cell) {
  nn::RNNCell layer{3, 5, {.nonlinearity = nn::Nonlinearity::relu}};
  differentiate(layer, [&] { return layer(floats(0), floats(1)); });
}
PARITY_CASE(gru_cell) {
  nn::GRUCell layer{3, 5, {.bias = false}};
  differentiate(layer, [&] { return layer(floats(0), floats(1)); });
}
PARITY_CASE(lstm_cell) {
  nn::LSTMCell layer{3, 5};
  differentiate(layer, [&] { return flattened(layer(floats(0), {floats(1), floats(2)})); });
}

}  // namespace kindling::parity
