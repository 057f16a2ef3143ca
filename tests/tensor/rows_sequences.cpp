// Rows for attention and the recurrent layers.

#include <cmath>
#include <tuple>

#include "kindling/nn/attention.hpp"
#include "kindling/nn/recurrent.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

/// For [heads, tokens, features].
Host attend(const Host& q, const Host& k, const Host& v, const std::function<bool(const Shape&)>& allowed) {
  Host result = generate({q.shape[0], q.shape[1], v.shape[2]}, q.dtype, [](const Shape&) { return 0; });
  for_each_position(q.shape.between(0, 2), [&](const Shape& at) {
    Lane powers;
    Real total = 0;
    for (std::int64_t key = 0; key < k.shape[1]; ++key) {
      Real score = 0;
      for (std::int64_t i = 0; i < q.shape[2]; ++i) score += q[{at[0], at[1], i}] * k[{at[0], key, i}];
      total += powers.emplace_back(allowed({at[0], at[1], key}) ? std::exp(score / std::sqrt(Real(q.shape[2]))) : 0);
    }
    for_each_position(v.shape.between(1, 3), [&](const Shape& cell) {
      if (total > 0) result[{at[0], at[1], cell[1]}] += powers[cell[0]] / total * v[{at[0], cell[0], cell[1]}];
    });
  });
  return result;
}

void add_attention(Table& t) {
  // A result is a mean of values under 1. On tensor cores the weights of that mean are rounded to the dtype.
  const auto spec = [](const char* shapes) {
    return Spec{.shapes = shapes,
                .domains = {{-1, 1}, {-1, 1}, {-1, 1}},
                .accuracy = {.ulps = 4, .scale = 0.99, .composite = true},
                .special_values = false};
  };
  for (const bool causal : {false, true}) {
    t.add(
        causal ? "causal attention" : "attention",
        [=](Tensor q, Tensor k, Tensor v) { return nn::scaled_dot_product_attention(q, k, v, {.is_causal = causal}); },
        [=](const Host& q, const Host& k, const Host& v) {
          return attend(q, k, v, [=](const Shape& at) { return !causal || at[2] <= at[1]; });
        },
        spec("[2,3,2] [2,4,2] [2,4,3] | [2,3,2] [1,2,2] | [0,2,2] | [1,0,2] [1,2,2] | [1,2,2] [1,0,2] | [2,67,9]"));
  }
  t.add(
      "masked attention",
      [](Tensor q, Tensor k, Tensor v, BoolTensor mask) {
        return nn::scaled_dot_product_attention(q, k, v, {.allowed = mask});
      },
      [](const Host& q, const Host& k, const Host& v, const Host& mask) {
        return attend(q, k, v, [&](const Shape& at) { return mask[at] != 0; });
      },
      spec("[2,5,2] [2,2,2] [2,2,3] [2,5,2] | [2,2,2] [2,3,2] [2,3,2] [3] | [2,67,9] [2,35,9] [2,35,5] [67,35]"));
}

Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }

/// Gives one unit's next h from its gates' two shares, and may change its c.
using Cell = std::function<Real(const Lane& from_input, const Lane& from_state, Real h, Real& c)>;

/// The outputs and the last c of one layer, for which one bias serves as both and one state as both.
Hosts unroll(const Hosts& inputs, const Cell& cell) {
  const Host& x = inputs[0];
  const Host& bias = inputs[3];
  Host h = inputs[4];
  Host c = h;
  const std::int64_t hidden = h.shape[2];
  const auto shares = [&](const Host& weight, const Host& rows, const Shape& at) {
    Lane sums;
    for (std::int64_t gate = at[2]; gate < weight.shape[0]; gate += hidden) {
      Real& sum = sums.emplace_back(bias[{gate}]);
      for (std::int64_t i = 0; i < weight.shape[1]; ++i) sum += weight[{gate, i}] * rows[{at[0], at[1], i}];
    }
    return sums;
  };
  Host outputs{{x.shape[0], x.shape[1], hidden}, x.dtype};
  for (std::int64_t step = 0; step < x.shape[0]; ++step) {
    h = generate(h.shape, h.dtype, [&](const Shape& at) {
      return cell(shares(inputs[1], x, {step, at[1], at[2]}), shares(inputs[2], h, at), h[at], c[at]);
    });
    outputs.values.insert(outputs.values.end(), h.values.begin(), h.values.end());
  }
  return {outputs, c};
}

void add_recurrent(Table& t) {
  // Gates are sums of terms of about 1, and small weights keep their errors from growing over the steps.
  const auto spec = [](int gates) {
    const auto shapes = [gates](int steps, int rows, int features, int hidden) {
      const std::string all = std::to_string(gates * hidden);
      return to_string(Shape{steps, rows, features}) + " [" + all + "," + std::to_string(features) + "] [" + all + "," +
             std::to_string(hidden) + "] [" + all + "] " + to_string(Shape{1, rows, hidden});
    };
    return Spec{.shapes = shapes(3, 2, 2, 2) + " | " + shapes(1, 0, 1, 1) + " | " + shapes(5, 3, 4, 19),
                .domains = {{-1, 1}, {-0.5, 0.5}, {-0.3, 0.3}, {-0.5, 0.5}, {-1, 1}},
                .accuracy = {.ulps = 4, .scale = 2},
                .special_values = false};
  };
  const auto outputs_of = [](const Cell& cell) -> Reference {
    return [cell](const Host& x, const Host& ih, const Host& hh, const Host& bias, const Host& h) {
      return unroll({x, ih, hh, bias, h}, cell)[0];
    };
  };
  for (const auto nonlinearity : {nn::Nonlinearity::tanh, nn::Nonlinearity::relu}) {
    const bool is_relu = nonlinearity == nn::Nonlinearity::relu;
    t.add(
        is_relu ? "rnn with relu" : "rnn",
        [=](Tensor x, Tensor ih, Tensor hh, Tensor bias, Tensor h) {
          return std::get<0>(nn::rnn(x, h, {{ih, hh, bias, bias}}, {.nonlinearity = nonlinearity}));
        },
        outputs_of([=](const Lane& a, const Lane& b, Real /*h*/, Real& /*c*/) {
          return is_relu ? std::max<Real>(a[0] + b[0], 0) : std::tanh(a[0] + b[0]);
        }),
        spec(1));
  }
  t.add(
      "gru",
      [](Tensor x, Tensor ih, Tensor hh, Tensor bias, Tensor h) {
        return std::get<0>(nn::gru(x, h, {{ih, hh, bias, bias}}));
      },
      outputs_of([](const Lane& a, const Lane& b, Real h, Real& /*c*/) {
        const Real update = logistic(a[1] + b[1]);
        return (1 - update) * std::tanh(a[2] + logistic(a[0] + b[0]) * b[2]) + update * h;
      }),
      spec(3));
  t.add(
      "lstm",
      [](Tensor x, Tensor ih, Tensor hh, Tensor bias, Tensor h) {
        const auto [outputs, state] = nn::lstm(x, nn::LSTMState{h, h}, {{ih, hh, bias, bias}});
        return std::tuple{outputs, std::get<1>(state)};
      },
      [](const Host& x, const Host& ih, const Host& hh, const Host& bias, const Host& h) {
        return unroll({x, ih, hh, bias, h}, [](const Lane& a, const Lane& b, Real /*h*/, Real& c) {
          c = logistic(a[1] + b[1]) * c + logistic(a[0] + b[0]) * std::tanh(a[2] + b[2]);
          return logistic(a[3] + b[3]) * std::tanh(c);
        });
      },
      spec(4));
}

}  // namespace

void add_sequence_rows(Table& table) {
  add_attention(table);
  add_recurrent(table);
}

}  // namespace kindling::test
