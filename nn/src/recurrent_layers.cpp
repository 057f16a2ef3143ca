#include <string>

#include "kindling/detail/geometry.hpp"
#include "kindling/detail/op_table.hpp"
#include "kindling/nn/recurrent.hpp"
#include "src/default_weights.hpp"
#include "src/settings.hpp"

namespace kindling::nn {
namespace {

constexpr int rnn_gates = detail::gate_count(detail::attr::RecurrentCell::tanh);
constexpr int gru_gates = detail::gate_count(detail::attr::RecurrentCell::gru);
constexpr int lstm_gates = detail::gate_count(detail::attr::RecurrentCell::lstm);

GateWeights<Parameter> initial_weights(const char* who, int gates, std::int64_t features, std::int64_t hidden,
                                       bool bias) {
  if (features < 1 || hidden < 1) {
    detail::fail(who, "input_size is ", features, " and hidden_size ", hidden, ", and both must be positive");
  }
  const auto drawn = [&](Shape shape) {
    detail::check_shape(who, shape, DType::f32);
    shape[0] *= gates;
    return Parameter(uniform_for_fan_in(who, shape, hidden));
  };
  GateWeights<Parameter> weights{drawn({hidden, features}), drawn({hidden, hidden})};
  if (bias) {
    weights.bias_ih = drawn({hidden});
    weights.bias_hh = drawn({hidden});
  }
  return weights;
}

RecurrentWeights values_of(const GateWeights<Parameter>& weights) {
  return {weights.weight_ih, weights.weight_hh, weights.bias_ih, weights.bias_hh};
}

template <class Options>
RNNOptions as_rnn(const Options& options) {
  const auto [num_layers, bias, batch_first, dropout, bidirectional] = options;
  return {num_layers, Nonlinearity::tanh, bias, batch_first, dropout, bidirectional};
}

}  // namespace

RNNBase::RNNBase(const char* who, int gates, Dim input_size, Dim hidden_size, const RNNOptions& options)
    : options_(options) {
  const std::int64_t count = options.num_layers;
  if (count < 1) detail::fail(who, "num_layers is ", count, ", and must be positive");
  fraction(who, "dropout", options.dropout);
  const int directions = options.bidirectional ? 2 : 1;
  for (std::int64_t layer = 0; layer < count; ++layer) {
    const std::int64_t features = layer == 0 ? std::int64_t{input_size} : directions * hidden_size;
    for (int i = 0; i < directions; ++i)
      layers.push_back(initial_weights(who, gates, features, hidden_size, options.bias));
  }
}

void RNNBase::visit_fields(detail::FieldVisitor& visitor) const {
  const std::size_t directions = options_.bidirectional ? 2 : 1;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const std::string suffix = detail::concat("_l", i / directions, i % directions == 0 ? "" : "_reverse");
    visitor.field("weight_ih" + suffix, layers[i].weight_ih);
    visitor.field("weight_hh" + suffix, layers[i].weight_hh);
    visitor.field("bias_ih" + suffix, layers[i].bias_ih);
    visitor.field("bias_hh" + suffix, layers[i].bias_hh);
  }
}

std::vector<RecurrentWeights> RNNBase::weights() const {
  std::vector<RecurrentWeights> values;
  for (const auto& layer : layers) values.push_back(values_of(layer));
  return values;
}

UnrollOptions RNNBase::unrolling() const {
  return {options_.nonlinearity, options_.batch_first, is_training() ? options_.dropout : 0, options_.bidirectional};
}

RNN::RNN(Dim input_size, Dim hidden_size, const RNNOptions& options)
    : RNNBase("RNN", rnn_gates, input_size, hidden_size, options) {}

std::tuple<Tensor, Tensor> RNN::operator()(const Tensor& x, const std::optional<Tensor>& h) const {
  return rnn(x, h, weights(), unrolling());
}

GRU::GRU(Dim input_size, Dim hidden_size, const GRUOptions& options)
    : RNNBase("GRU", gru_gates, input_size, hidden_size, as_rnn(options)) {}

std::tuple<Tensor, Tensor> GRU::operator()(const Tensor& x, const std::optional<Tensor>& h) const {
  return gru(x, h, weights(), unrolling());
}

LSTM::LSTM(Dim input_size, Dim hidden_size, const LSTMOptions& options)
    : RNNBase("LSTM", lstm_gates, input_size, hidden_size, as_rnn(options)) {}

std::tuple<Tensor, LSTMState> LSTM::operator()(const Tensor& x, const FirstLSTMState& state) const {
  return lstm(x, state, weights(), unrolling());
}

RNNCellBase::RNNCellBase(const char* who, int gates, Dim input_size, Dim hidden_size, bool bias)
    : GateWeights(initial_weights(who, gates, input_size, hidden_size, bias)) {}

RecurrentWeights RNNCellBase::weights() const { return values_of(*this); }

RNNCell::RNNCell(Dim input_size, Dim hidden_size, const RNNCellOptions& options)
    : RNNCellBase("RNNCell", rnn_gates, input_size, hidden_size, options.bias), nonlinearity_(options.nonlinearity) {}

Tensor RNNCell::operator()(const Tensor& x, const std::optional<Tensor>& h) const {
  return rnn_cell(x, h, weights(), nonlinearity_);
}

GRUCell::GRUCell(Dim input_size, Dim hidden_size, const GRUCellOptions& options)
    : RNNCellBase("GRUCell", gru_gates, input_size, hidden_size, options.bias) {}

Tensor GRUCell::operator()(const Tensor& x, const std::optional<Tensor>& h) const { return gru_cell(x, h, weights()); }

LSTMCell::LSTMCell(Dim input_size, Dim hidden_size, const LSTMCellOptions& options)
    : RNNCellBase("LSTMCell", lstm_gates, input_size, hidden_size, options.bias) {}

LSTMState LSTMCell::operator()(const Tensor& x, const FirstLSTMState& state) const {
  return lstm_cell(x, state, weights());
}

}  // namespace kindling::nn
