#pragma once

// A sequence is [steps, n, features], or [n, steps, features] if `batch_first`, and its states are
// [layers · directions, n, hidden]. A cell's input and state are [n, features] and [n, hidden]. The n may be left out
// everywhere. A state that is not given is zero.

#include <optional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "kindling/nn/init.hpp"
#include "kindling/nn/module.hpp"

namespace kindling::nn {

using init::Nonlinearity;

/// An LSTM's h and c.
using LSTMState = std::tuple<Tensor, Tensor>;

/// What an LSTM starts from: `{h, c}`, an `LSTMState`, an optional one, or nothing.
struct FirstLSTMState : std::optional<LSTMState> {
  FirstLSTMState(std::nullopt_t /*none*/ = std::nullopt) {}
  FirstLSTMState(const Tensor& h, const Tensor& c) : optional(LSTMState{h, c}) {}
  FirstLSTMState(const LSTMState& state) : optional(state) {}
  FirstLSTMState(const optional& state) : optional(state) {}
};

/// One direction of one layer. The gates lie one above the other: an LSTM's as input, forget, cell and output, and a
/// GRU's as reset, update and new.
template <class T>
struct GateWeights {
  using Optional = std::conditional_t<std::is_same_v<T, Parameter>, OptionalCell<T>, std::optional<T>>;

  T weight_ih = {};  ///< [gates · hidden, features]
  T weight_hh = {};  ///< [gates · hidden, hidden]
  Optional bias_ih = std::nullopt;
  Optional bias_hh = std::nullopt;
};

using RecurrentWeights = GateWeights<Tensor>;

struct UnrollOptions {
  Nonlinearity nonlinearity = Nonlinearity::tanh;  ///< of `rnn`: tanh or relu
  bool batch_first = false;
  double dropout = 0;          ///< between layers
  bool bidirectional = false;  ///< each layer's weights are then followed by those of its reverse direction
};

/// These give the last layer's h at every step, and each layer's last state.
std::tuple<Tensor, Tensor> rnn(const Tensor& x, const std::optional<Tensor>& h,
                               const std::vector<RecurrentWeights>& layers, const UnrollOptions& options = {});
std::tuple<Tensor, Tensor> gru(const Tensor& x, const std::optional<Tensor>& h,
                               const std::vector<RecurrentWeights>& layers, const UnrollOptions& options = {});
std::tuple<Tensor, LSTMState> lstm(const Tensor& x, const FirstLSTMState& state,
                                   const std::vector<RecurrentWeights>& layers, const UnrollOptions& options = {});

/// These take one step, and give the next state.
Tensor rnn_cell(const Tensor& x, const std::optional<Tensor>& h, const RecurrentWeights& weights,
                Nonlinearity nonlinearity = Nonlinearity::tanh);
Tensor gru_cell(const Tensor& x, const std::optional<Tensor>& h, const RecurrentWeights& weights);
LSTMState lstm_cell(const Tensor& x, const FirstLSTMState& state, const RecurrentWeights& weights);

struct RNNOptions {
  Dim num_layers = 1;
  Nonlinearity nonlinearity = Nonlinearity::tanh;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

struct GRUOptions {
  Dim num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

struct LSTMOptions {
  Dim num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

struct RNNCellOptions {
  bool bias = true;
  Nonlinearity nonlinearity = Nonlinearity::tanh;
};

struct GRUCellOptions {
  bool bias = true;
};

struct LSTMCellOptions {
  bool bias = true;
};

/// What `RNN`, `GRU` and `LSTM` share. Every parameter starts uniform within ±1/√hidden_size.
class RNNBase : public Module {
 public:
  /// Their names are PyTorch's: `layers[1].weight_ih` is `weight_ih_l1`, or if bidirectional `weight_ih_l0_reverse`.
  std::vector<GateWeights<Parameter>> layers;
  void visit_fields(detail::FieldVisitor& visitor) const override;

  /// The present values of `layers`, as the functions take them.
  std::vector<RecurrentWeights> weights() const;

 protected:
  RNNBase(const char* who, int gates, Dim input_size, Dim hidden_size, const RNNOptions& options);

  UnrollOptions unrolling() const;

 private:
  RNNOptions options_;
};

/// `auto [output, h] = layer(x);`
struct RNN : RNNBase {
  RNN(Dim input_size, Dim hidden_size, const RNNOptions& options = {});
  std::tuple<Tensor, Tensor> operator()(const Tensor& x, const std::optional<Tensor>& h = std::nullopt) const;
};

/// `auto [output, h] = layer(x);`
struct GRU : RNNBase {
  GRU(Dim input_size, Dim hidden_size, const GRUOptions& options = {});
  std::tuple<Tensor, Tensor> operator()(const Tensor& x, const std::optional<Tensor>& h = std::nullopt) const;
};

/// `auto [output, state] = layer(x, {h, c});`
struct LSTM : RNNBase {
  LSTM(Dim input_size, Dim hidden_size, const LSTMOptions& options = {});
  std::tuple<Tensor, LSTMState> operator()(const Tensor& x, const FirstLSTMState& state = {}) const;
};

/// What the three cells share. Their parameters start as the layers' do.
class RNNCellBase : public Module, public GateWeights<Parameter> {
 public:
  /// The present values, as the functions take them.
  RecurrentWeights weights() const;

  KINDLING_FIELDS(weight_ih, weight_hh, bias_ih, bias_hh)

 protected:
  RNNCellBase(const char* who, int gates, Dim input_size, Dim hidden_size, bool bias);
};

/// `h = cell(x, h);`
class RNNCell : public RNNCellBase {
 public:
  RNNCell(Dim input_size, Dim hidden_size, const RNNCellOptions& options = {});
  Tensor operator()(const Tensor& x, const std::optional<Tensor>& h = std::nullopt) const;

 private:
  Nonlinearity nonlinearity_;
};

/// `h = cell(x, h);`
struct GRUCell : RNNCellBase {
  GRUCell(Dim input_size, Dim hidden_size, const GRUCellOptions& options = {});
  Tensor operator()(const Tensor& x, const std::optional<Tensor>& h = std::nullopt) const;
};

/// `std::tie(h, c) = cell(x, {h, c});`
struct LSTMCell : RNNCellBase {
  LSTMCell(Dim input_size, Dim hidden_size, const LSTMCellOptions& options = {});
  LSTMState operator()(const Tensor& x, const FirstLSTMState& state = {}) const;
};

}  // namespace kindling::nn
