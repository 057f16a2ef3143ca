// Attention and the recurrent cells.

#include <limits>
#include <vector>

#include "src/decompositions/precision.hpp"

namespace kindling::detail::decompositions {

Values attention(const Op& op, Inputs inputs) {
  if (is_narrow(inputs[0])) return in_f32(op, inputs);
  const auto [scale, causal, masked, gain] = op.get<attr::Attention>();
  const auto by_heads = [&](std::size_t i) { return Tensor(inputs[i]).transpose(1, 2); };
  const Tensor scores = kindling::matmul(by_heads(0), by_heads(1).transpose()) * scale;

  BoolTensor allowed = BoolTensor::ones({scores.size(2), scores.size(3)}, {.device = scores.device()});
  if (causal) allowed = allowed.tril();
  if (masked) allowed = allowed & BoolTensor(inputs[3]);
  const Tensor open = kindling::where(allowed, scores, -std::numeric_limits<double>::infinity());
  const BoolTensor any = (open != -std::numeric_limits<double>::infinity()).any(-1, true);
  const Tensor powers = exp(open.numel() == 0 ? open : open - kindling::where(any, open.detach().amax(-1, true), 0));
  Tensor weights = powers / kindling::where(any, powers.sum(-1, true), 1);
  if (inputs.size() > (masked ? 4U : 3U)) weights = kindling::where(BoolTensor(inputs.back()), weights * gain, 0);
  return {kindling::matmul(weights, by_heads(2)).transpose(1, 2).raw()};
}

Values recurrence(const Op& op, Inputs inputs) {
  using attr::RecurrentCell;
  const RecurrentCell cell = op.get<attr::Recurrence>().cell;
  const Tensor given(inputs[0]);
  Tensor h(inputs[3]);
  Tensor c(inputs.back());
  const auto gate = [hidden = h.size(1)](const Tensor& gates, int number) {
    return gates.narrow(1, number * hidden, hidden);
  };

  std::vector<Tensor> states;
  for (std::int64_t step = 0; step < given.size(0); ++step) {
    const Tensor from_input = given[step];
    const Tensor from_state = kindling::matmul(h, Tensor(inputs[1])) + Tensor(inputs[2]);
    const Tensor sum = from_input + from_state;
    if (cell == RecurrentCell::lstm) {
      c = sigmoid(gate(sum, 1)) * c + sigmoid(gate(sum, 0)) * tanh(gate(sum, 2));
      h = sigmoid(gate(sum, 3)) * tanh(c);
    } else if (cell == RecurrentCell::gru) {
      const Tensor fresh = tanh(gate(from_input, 2) + sigmoid(gate(sum, 0)) * gate(from_state, 2));
      h = fresh + sigmoid(gate(sum, 1)) * (h - fresh);
    } else {
      h = cell == RecurrentCell::tanh ? tanh(sum) : relu(sum);
    }
    states.push_back(h);
  }
  Values outputs{kindling::stack(states).raw()};
  if (cell == RecurrentCell::lstm) outputs.push_back(c.raw());
  return outputs;
}

}  // namespace kindling::detail::decompositions
