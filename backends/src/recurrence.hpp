#pragma once

// What a recurrent cell does at one step, once the backend has multiplied by the weight. It is written for `Lanes`: one
// hidden unit on a GPU, and a vector of neighbouring units on the CPU. They supply `load`, `store`, `zero`, `sigmoid`,
// `tanh` and `unless_off(y, x)`, which is 0 where `y <= 0` and else `x`.

#include <cstdint>

#include "kindling/detail/op_table.hpp"

namespace kindling::detail {

/// The sizes of an f32 `recurrence` op or its gradient.
struct RecurrenceSizes {
  RecurrenceSizes(const Op& op, const Value& trace)
      : cell(op.get<attr::Recurrence>().cell),
        steps(trace.shape[0]),
        rows(trace.shape[1]),
        slots(trace.shape[2]),
        hidden(trace.shape[3]),
        gates(gate_count(cell) * hidden) {}

  attr::RecurrentCell cell;
  std::int64_t steps, rows, slots, hidden, gates;
};

struct RecurrenceProblem : RecurrenceSizes {
  RecurrenceProblem(const Op& op, Inputs inputs, Inputs outputs)
      : RecurrenceSizes(op, outputs.back()),
        given(inputs[0].data<float>()),
        weight(inputs[1].data<float>()),
        bias(inputs[2].data<float>()),
        first_h(inputs[3].data<float>()),
        first_c(inputs.back().data<float>()),
        states(outputs[0].data<float>()),
        c(outputs[1].data<float>()),
        trace(outputs.back().data<float>()) {}

  /// [rows, hidden], to be multiplied by the weight.
  KINDLING_HOST_DEVICE const float* state_before(std::int64_t step) const {
    return step == 0 ? first_h : states + (step - 1) * rows * hidden;
  }

  /// `product` is the row's state times the weight.
  template <class Lanes>
  KINDLING_HOST_DEVICE void advance(Lanes lanes, std::int64_t step, std::int64_t row, std::int64_t unit,
                                    const float* product) const {
    const std::int64_t now = step * rows + row;
    const std::int64_t own = row * hidden + unit;
    const auto from_input = [&](int gate) { return lanes.load(given + now * gates + gate * hidden + unit); };
    const auto from_state = [&](int gate) {
      return lanes.load(product + gate * hidden + unit) + lanes.load(bias + gate * hidden + unit);
    };
    const auto sum = [&](int gate) { return from_input(gate) + from_state(gate); };
    const auto traced = [&](int slot, auto value) {
      lanes.store(trace + (now * slots + slot) * hidden + unit, value);
      return value;
    };

    auto h = traced(0, lanes.load(state_before(step) + own));
    if (cell == attr::RecurrentCell::lstm) {
      const auto input = traced(1, lanes.sigmoid(sum(0)));
      const auto forget = traced(2, lanes.sigmoid(sum(1)));
      const auto fresh = traced(3, lanes.tanh(sum(2)));
      const auto output = traced(4, lanes.sigmoid(sum(3)));
      const auto memory = forget * traced(5, lanes.load((step == 0 ? first_c : c) + own)) + input * fresh;
      lanes.store(c + own, memory);
      h = output * lanes.tanh(memory);
    } else if (cell == attr::RecurrentCell::gru) {
      const auto reset = traced(1, lanes.sigmoid(sum(0)));
      const auto update = traced(2, lanes.sigmoid(sum(1)));
      const auto fresh = traced(3, lanes.tanh(from_input(2) + reset * traced(4, from_state(2))));
      h = fresh + update * (h - fresh);
    } else {
      h = traced(1, cell == attr::RecurrentCell::tanh ? lanes.tanh(sum(0)) : lanes.unless_off(sum(0), sum(0)));
    }
    lanes.store(states + now * hidden + unit, h);
  }

  const float *given, *weight, *bias, *first_h, *first_c;
  float *states, *c, *trace;
};

struct RecurrenceGradientProblem : RecurrenceSizes {
  RecurrenceGradientProblem(const Op& op, Inputs inputs, Inputs outputs)
      : RecurrenceSizes(op, inputs[2]),
        gradient(inputs[0].data<float>()),
        weight(inputs[1].data<float>()),
        trace(inputs[2].data<float>()),
        last_dc(inputs.back().data<float>()),
        input_share(outputs[0].data<float>()),
        state_share(outputs[cell == attr::RecurrentCell::gru ? 1 : 0].data<float>()),
        dh(outputs[2].data<float>()),
        dc(outputs[3].data<float>()) {}

  /// [rows, gates], to be multiplied by the weight.
  KINDLING_HOST_DEVICE const float* share_after(std::int64_t step) const {
    return state_share + (step + 1) * rows * gates;
  }

  /// `product` is the row's share after this step times the weight; the last step has none. Until step -1 completes it,
  /// `dh` holds what reaches a state from the next one without passing through the weight.
  template <class Lanes>
  KINDLING_HOST_DEVICE void retreat(Lanes lanes, std::int64_t step, std::int64_t row, std::int64_t unit,
                                    const float* product) const {
    const std::int64_t now = step * rows + row;
    const std::int64_t own = row * hidden + unit;
    const bool is_last = step == steps - 1;
    auto g = is_last ? lanes.zero() : lanes.load(product + unit) + lanes.load(dh + own);
    if (step < 0) return lanes.store(dh + own, g);
    g = g + lanes.load(gradient + now * hidden + unit);

    const auto traced = [&](int slot) { return lanes.load(trace + (now * slots + slot) * hidden + unit); };
    const auto put = [&](float* share, int gate, auto value) {
      lanes.store(share + now * gates + gate * hidden + unit, value);
      return value;
    };
    const auto sigmoid_slope = [](auto y) { return y * (1.0F - y); };
    const auto tanh_slope = [](auto y) { return 1.0F - y * y; };

    auto direct = lanes.zero();
    if (cell == attr::RecurrentCell::lstm) {
      const auto input = traced(1);
      const auto forget = traced(2);
      const auto fresh = traced(3);
      const auto output = traced(4);
      const auto squashed = lanes.tanh(forget * traced(5) + input * fresh);
      const auto to_memory = lanes.load((is_last ? last_dc : dc) + own) + g * output * tanh_slope(squashed);
      put(input_share, 0, to_memory * fresh * sigmoid_slope(input));
      put(input_share, 1, to_memory * traced(5) * sigmoid_slope(forget));
      put(input_share, 2, to_memory * input * tanh_slope(fresh));
      put(input_share, 3, g * squashed * sigmoid_slope(output));
      lanes.store(dc + own, to_memory * forget);
    } else if (cell == attr::RecurrentCell::gru) {
      const auto reset = traced(1);
      const auto update = traced(2);
      const auto fresh = traced(3);
      const auto to_fresh = put(input_share, 2, g * (1.0F - update) * tanh_slope(fresh));
      put(state_share, 0, put(input_share, 0, to_fresh * traced(4) * sigmoid_slope(reset)));
      put(state_share, 1, put(input_share, 1, g * (traced(0) - fresh) * sigmoid_slope(update)));
      put(state_share, 2, to_fresh * reset);
      direct = g * update;
    } else {
      put(input_share, 0,
          cell == attr::RecurrentCell::tanh ? g * tanh_slope(traced(1)) : lanes.unless_off(traced(1), g));
    }
    lanes.store(dh + own, direct);
  }

  const float *gradient, *weight, *trace, *last_dc;
  float *input_share, *state_share, *dh, *dc;
};

}  // namespace kindling::detail
