// The recurrent functions. Each direction of each layer is a `linear` over all the steps, and one `recurrence` op.

#include "kindling/nn/recurrent.hpp"

#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "src/settings.hpp"
#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

using detail::attr::RecurrentCell;
/// h, and an LSTM's c.
using States = std::vector<Tensor>;

States states_of(const std::optional<Tensor>& h) { return h ? States{*h} : States{}; }
States states_of(const std::optional<LSTMState>& state) {
  return state ? States{std::get<0>(*state), std::get<1>(*state)} : States{};
}

RecurrentCell plain_cell(const char* who, Nonlinearity nonlinearity) {
  if (nonlinearity == Nonlinearity::relu) return RecurrentCell::relu;
  if (nonlinearity != Nonlinearity::tanh) detail::fail(who, "the nonlinearity must be tanh or relu");
  return RecurrentCell::tanh;
}

struct Unrolled {
  Tensor output;
  States states;
};

/// One call of a function. 16-bit floats are carried from step to step in f32, and rounded at the end.
class Unroller {
 public:
  Unroller(const char* who, RecurrentCell cell, const Tensor& x, const RecurrentWeights& first, const States& given)
      : who_(who), cell_(cell) {
    for (const Tensor& tensor : {x, first.weight_hh}) detail::check_usable(who, tensor.raw());
    if (first.weight_hh.dim() != 2 || first.weight_hh.numel() == 0) {
      detail::fail(who, "weight_hh has shape ", first.weight_hh.shape(), ", and must be [gates * hidden, hidden]");
    }
    hidden_ = first.weight_hh.size(1);
    dtype_ = promote_types(x.dtype(), first.weight_hh.dtype());
    for (const Tensor& state : given) dtype_ = promote_types(dtype_, state.dtype());
  }

  Unrolled sequence(const Tensor& x, const States& given, const std::vector<RecurrentWeights>& layers,
                    const UnrollOptions& options) const {
    const std::int64_t directions = options.bidirectional ? 2 : 1;
    const bool is_batched = x.dim() == 3;
    const bool is_swapped = is_batched && options.batch_first;
    if ((x.dim() != 2 && !is_batched) || x.size(is_swapped ? 1 : 0) == 0) {
      detail::fail(who_, "the input has shape ", x.shape(), ", and must be ",
                   options.batch_first ? "[n, steps, features]" : "[steps, n, features]",
                   ", or that without n, with at least one step");
    }
    Tensor flow = wide(is_batched ? (is_swapped ? x.transpose(0, 1) : x) : x.unsqueeze(1));
    const Shape shape{layers.size(), flow.size(1), hidden_};
    const Shape outer_shape = is_batched ? shape : shape.replace(1, 2, {});
    const States first = initial(given, outer_shape, shape, flow);

    std::vector<std::vector<Tensor>> last(first.size());
    for (std::int64_t layer = 0; layer < std::ssize(layers); layer += directions) {
      if (layer > 0) flow = dropout(flow, options.dropout);
      std::vector<Tensor> outputs;
      for (std::int64_t i = layer; i < layer + directions; ++i) {
        States own;
        for (const Tensor& all : first) own.push_back(all[i]);
        const auto [output, states] = run(i > layer ? flow.flip(0) : flow, own, layers[i]);
        outputs.push_back(i > layer ? output.flip(0) : output);
        for (std::size_t j = 0; j < states.size(); ++j) last[j].push_back(states[j]);
      }
      flow = directions == 1 ? outputs[0] : cat(outputs, 2);
    }

    Unrolled result{(is_batched ? (is_swapped ? flow.transpose(0, 1) : flow) : flow.squeeze(1)).cast(dtype_), {}};
    for (const auto& parts : last) result.states.push_back(stack(parts).reshape(outer_shape).cast(dtype_));
    return result;
  }

  States step(const Tensor& x, const States& given, const RecurrentWeights& weights) const {
    if (x.dim() != 1 && x.dim() != 2) {
      detail::fail(who_, "the input has shape ", x.shape(), ", and must be [n, features] or [features]");
    }
    const Tensor flow = wide(x).reshape({1, x.dim() == 2 ? x.size(0) : 1, x.size(-1)});
    const Shape outer_shape = detail::with_size(x.shape(), -1, hidden_);
    States states = run(flow, initial(given, outer_shape, {flow.size(1), hidden_}, flow), weights).states;
    for (Tensor& state : states) state = state.reshape(outer_shape).cast(dtype_);
    return states;
  }

 private:
  Tensor wide(const Tensor& x) const { return widened(who_, x).cast(detail::compute_dtype(dtype_)); }

  Tensor checked(std::string_view role, const Tensor& x, const Shape& shape) const {
    const Tensor value = wide(x);
    if (x.shape() != shape) detail::fail(who_, role, " has shape ", x.shape(), ", and must have ", shape);
    return value;
  }

  States initial(const States& given, const Shape& given_shape, const Shape& shape, const Tensor& model) const {
    if (given.empty())
      return States(cell_ == RecurrentCell::lstm ? 2 : 1, Tensor(detail::full_like(model.raw(), shape, 0)));
    States states;
    for (const Tensor& state : given) states.push_back(checked("the state", state, given_shape).reshape(shape));
    return states;
  }

  Unrolled run(const Tensor& x, const States& states, const RecurrentWeights& weights) const {
    const std::int64_t gates = detail::gate_count(cell_) * hidden_;
    if (weights.weight_ih.dim() == 2 && weights.weight_ih.size(1) != x.size(2)) {
      detail::fail(who_, "the input has ", x.size(2), " features, and weight_ih ", weights.weight_ih.shape(), " takes ",
                   weights.weight_ih.size(1));
    }
    std::optional<Tensor> input_bias;
    if (weights.bias_ih) input_bias = checked("bias_ih", *weights.bias_ih, {gates});
    Values inputs{
        wide(linear(x, checked("weight_ih", weights.weight_ih, {gates, x.size(2)}), input_bias)).raw(),
        checked("weight_hh", weights.weight_hh, {gates, hidden_}).transpose().raw(),
        weights.bias_hh ? checked("bias_hh", *weights.bias_hh, {gates}).raw() : detail::full_like(x.raw(), {gates}, 0)};
    for (const Tensor& state : states) inputs.push_back(state.raw());
    for (Value& input : inputs) input = detail::contiguous(input);

    const Values outputs = detail::dispatch({OpId::recurrence, detail::attr::Recurrence{cell_}}, inputs);
    Unrolled result{Tensor(outputs[0]), {Tensor(outputs[0])[-1]}};
    if (cell_ == RecurrentCell::lstm) result.states.emplace_back(outputs[1]);
    return result;
  }

  const char* who_;
  RecurrentCell cell_;
  std::int64_t hidden_ = 0;
  DType dtype_ = DType::f32;
};

Unrolled unroll(const char* who, RecurrentCell cell, const Tensor& x, const States& given,
                const std::vector<RecurrentWeights>& layers, const UnrollOptions& options) {
  if (layers.empty() || (options.bidirectional && layers.size() % 2 != 0)) {
    detail::fail(who, "got ", layers.size(), " sets of weights, and needs one for each direction of each layer");
  }
  fraction(who, "dropout", options.dropout);
  if (detail::gate_count(cell) > 1 && options.nonlinearity != Nonlinearity::tanh)
    detail::fail(who, "its nonlinearity cannot be chosen; only rnn's can");
  return Unroller(who, cell, x, layers[0], given).sequence(x, given, layers, options);
}

States step(const char* who, RecurrentCell cell, const Tensor& x, const States& given,
            const RecurrentWeights& weights) {
  return Unroller(who, cell, x, weights, given).step(x, given, weights);
}

}  // namespace

std::tuple<Tensor, Tensor> rnn(const Tensor& x, const std::optional<Tensor>& h,
                               const std::vector<RecurrentWeights>& layers, const UnrollOptions& options) {
  const auto [output, states] =
      unroll("rnn", plain_cell("rnn", options.nonlinearity), x, states_of(h), layers, options);
  return {output, states[0]};
}

std::tuple<Tensor, Tensor> gru(const Tensor& x, const std::optional<Tensor>& h,
                               const std::vector<RecurrentWeights>& layers, const UnrollOptions& options) {
  const auto [output, states] = unroll("gru", RecurrentCell::gru, x, states_of(h), layers, options);
  return {output, states[0]};
}

std::tuple<Tensor, LSTMState> lstm(const Tensor& x, const FirstLSTMState& state,
                                   const std::vector<RecurrentWeights>& layers, const UnrollOptions& options) {
  const auto [output, states] = unroll("lstm", RecurrentCell::lstm, x, states_of(state), layers, options);
  return {output, {states[0], states[1]}};
}

Tensor rnn_cell(const Tensor& x, const std::optional<Tensor>& h, const RecurrentWeights& weights,
                Nonlinearity nonlinearity) {
  return step("rnn_cell", plain_cell("rnn_cell", nonlinearity), x, states_of(h), weights)[0];
}

Tensor gru_cell(const Tensor& x, const std::optional<Tensor>& h, const RecurrentWeights& weights) {
  return step("gru_cell", RecurrentCell::gru, x, states_of(h), weights)[0];
}

LSTMState lstm_cell(const Tensor& x, const FirstLSTMState& state, const RecurrentWeights& weights) {
  const States states = step("lstm_cell", RecurrentCell::lstm, x, states_of(state), weights);
  return {states[0], states[1]};
}

}  // namespace kindling::nn
