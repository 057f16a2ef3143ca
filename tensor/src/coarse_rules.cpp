// The rules of the coarse ops.

#include "kindling/detail/adam_operands.hpp"
#include "kindling/detail/geometry.hpp"
#include "src/op_rules.hpp"
#include "src/rule_checks.hpp"

namespace kindling::detail::rules {
namespace {

/// The shapes of the two images of a sliding op, given either of them.
struct Images {
  Images(const Op& op, const Value& given) : sliding(op.get<attr::Sliding>()) {
    need_rank(op, "the image", given, 4);
    batch = given.shape[0];
  }

  Shape x(std::int64_t channels) const { return {batch, sliding.down.size, sliding.across.size, channels}; }
  Shape y(std::int64_t channels) const { return {batch, sliding.down.count, sliding.across.count, channels}; }
  Shape weight(std::int64_t y_channels, std::int64_t x_channels) const {
    return {y_channels, sliding.down.window, sliding.across.window, x_channels / sliding.groups};
  }

  const attr::Sliding& sliding;
  std::int64_t batch;
};

/// The shape of the result of attention on (q, k, v, masks…).
Shape attended(const Op& op, Inputs inputs) {
  const std::size_t without_dropout = op.get<attr::Attention>().masked ? 4 : 3;
  need_inputs(op, inputs, without_dropout, without_dropout + 1);
  need_one_dtype(op, inputs.first(3));
  for (const Value& x : inputs.first(3)) {
    need_rank(op, "an input", x, 4);
    if (x.shape[3] > 1 && x.strides[3] != 1 && x.numel() > 0) fail(op.name(), "needs contiguous features");
  }
  const Shape& q = inputs[0].shape;
  const Shape& v = inputs[2].shape;
  need_shape(op, "the key", inputs[1], with_size(q, 1, v[1]));
  need_shape(op, "the value", inputs[2], {q[0], v[1], q[2], v[3]});
  for (const Value& mask : inputs.subspan(3)) {
    need_dtype(op, mask, DType::boolean);
    need_shape(op, "a mask", mask, {q[0], q[2], q[1], v[1]});
  }
  return with_size(q, 3, v[3]);
}

Shape softmax_notes(const Shape& q) { return {q[0], q[2], q[1], 2}; }

/// The sizes of a recurrence or its gradient, whose inputs are `shared` for any cell, and one more for an LSTM.
struct Unrolling {
  Unrolling(const Op& op, Inputs inputs, std::size_t shared) : cell(op.get<attr::Recurrence>().cell) {
    const std::size_t count = shared + (has_memory() ? 1 : 0);
    need_inputs(op, inputs, count, count);
    need_contiguous(op, inputs);
    need_one_dtype(op, inputs);
    const Shape& first = inputs[0].shape;
    need_rank(op, "the sequence", inputs[0], 3);
    hidden = op.id == OpId::recurrence ? first[2] / gate_count(cell) : first[2];
    gates = hidden * gate_count(cell);
    state = {first[1], hidden};
    trace = {first[0], first[1], trace_slots(cell), hidden};
    if (has_memory()) need_shape(op, "the cell state", inputs.back(), state);
  }

  bool has_memory() const { return cell == attr::RecurrentCell::lstm; }
  Shape sequence(std::int64_t width) const { return {trace[0], trace[1], width}; }

  attr::RecurrentCell cell;
  std::int64_t hidden, gates;
  Shape state, trace;
};

}  // namespace

Values linear(const Op& op, Inputs inputs) {
  need_inputs(op, inputs, 2, 3);
  const Value& x = inputs[0];
  const Value& weight = inputs[1];
  if (x.rank() != 2 || weight.rank() != 2 || x.shape[1] != weight.shape[1]) {
    fail("linear", "cannot apply a weight ", weight.shape, " to an input ", x.shape,
         ": they must be [out, in] and [..., in]");
  }
  need_one_dtype(op, inputs);
  if (inputs.size() == 3) need_shape(op, "the bias", inputs[2], {weight.shape[0]});
  return one(op, {x.shape[0], weight.shape[0]}, x.dtype);
}

Values softmax(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  need_rank(op, "the input", inputs[0], 2);
  need_shape(op, "the result", inputs.back(), inputs[0].shape);
  need_dtype(op, inputs.back(), inputs[0].dtype);
  return one(op, inputs[0].shape, inputs[0].dtype);
}

Values normalize(const Op& op, Inputs inputs) {
  const std::size_t matrices = op.id == OpId::normalize ? 1 : 2;
  need_inputs(op, inputs, matrices, 3);
  need_contiguous(op, inputs);
  const Value& first = inputs[0];
  need_rank(op, "the input", first, 2);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    need_shape(op, "an input", inputs[i], i < matrices ? first.shape : Shape{first.shape[1]});
    need_dtype(op, inputs[i], first.dtype);
  }
  Values outputs = one(op, first.shape, first.dtype);
  if (op.id == OpId::normalize_gradient) {
    append(outputs, op, {ceil_div(first.shape[0], rows_per_partial_sum), 2, first.shape[1]},
           compute_dtype(first.dtype));
  }
  return outputs;
}

Values cross_entropy(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  need_inputs(op, inputs, 2, 3);
  const auto& options = op.get<attr::CrossEntropy>();
  const Value& logits = inputs[0];
  need_rank(op, "the logits", logits, 2);
  need_shape(op, "the targets", inputs[1], {logits.shape[0]});
  need_dtype(op, inputs[1], DType::i64);
  if (inputs.size() == 3) {
    need_shape(op, "the weight", inputs[2], {logits.shape[1]});
    need_dtype(op, inputs[2], logits.dtype);
  }
  if (logits.shape[1] == 0) fail(op.name(), "the logits ", logits.shape, " have no classes");
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail(op.name(), "label_smoothing is ", options.label_smoothing, ", and must be from 0 to 1");
  }
  Values outputs = one(op, options.reduction == Reduction::none ? inputs[1].shape : Shape(), logits.dtype);
  append(outputs, op, logits.shape, logits.dtype);
  return outputs;
}

Values sum_of_squares(const Op& op, Inputs inputs) {
  need_inputs(op, inputs, 1, inputs.size());
  need_contiguous(op, inputs);
  need_one_dtype(op, inputs);
  return one(op, {}, inputs[0].dtype);
}

Values adam(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const auto operands = AdamOperands::among(inputs.size());
  need_inputs(op, inputs, std::max(operands.rate(), AdamOperands::roles) + 1, operands.factor() + 1);
  for (const Value& number : inputs.subspan(operands.rate())) need_rank(op, "the rate or the factor", number, 0);
  if (operands.has_factor) need_dtype(op, inputs[operands.factor()], inputs[0].dtype);
  Values outputs;
  outputs.reserve(operands.outputs());
  for (std::size_t role = 0; role < AdamOperands::roles; ++role) {
    const bool is_step = role == AdamOperands::step;
    for (std::size_t i = 0; i < operands.count; ++i) {
      const Value& x = inputs[operands.at(role, i)];
      need_shape(op, "a gradient or moment", x, is_step ? Shape() : inputs[i].shape);
      need_dtype(op, x, is_step ? DType::i64 : inputs[0].dtype);
      if (role != AdamOperands::gradient) append(outputs, op, x.shape, x.dtype);
    }
  }
  return outputs;
}

Values normalize_columns(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  need_one_dtype(op, inputs);
  const Value& first = inputs[0];
  need_rank(op, "the input", first, 2);
  need_shape(op, "an input", inputs[1], op.id == OpId::normalize_columns ? Shape{first.shape[1]} : first.shape);
  need_shape(op, "an input", inputs[2], {first.shape[1]});
  Values outputs = one(op, first.shape, first.dtype);
  append(outputs, op, {2, first.shape[1]}, compute_dtype(first.dtype));
  return outputs;
}

Values convolution(const Op& op, Inputs inputs) {
  need_inputs(op, inputs, 2, 3);
  need_contiguous(op, inputs);
  need_one_dtype(op, inputs);
  const Images images(op, inputs[0]);
  const Value& weight = inputs[1];
  need_rank(op, "the weight", weight, 4);
  const Shape x = images.x(weight.shape[3] * images.sliding.groups);
  const Shape y = images.y(weight.shape[0]);
  const auto [from, to] = op.id == OpId::convolution ? std::pair(x, y) : std::pair(y, x);
  need_shape(op, "the weight", weight, images.weight(y[3], x[3]));
  need_shape(op, "the image", inputs[0], from);
  if (inputs.size() == 3) need_shape(op, "the bias", inputs[2], {to[3]});
  return one(op, to, weight.dtype);
}

Values weight_gradient(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  need_one_dtype(op, inputs);
  const Images images(op, inputs[0]);
  const Value& y = inputs[0];
  const Value& x = inputs[1];
  need_shape(op, "an image", y, images.y(y.shape[-1]));
  need_shape(op, "an image", x, images.x(x.shape[-1]));
  return one(op, images.weight(y.shape[3], x.shape[3]), x.dtype);
}

Values pool(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const Value& x = inputs[0];
  const Images images(op, x);
  need_shape(op, "the image", x, images.x(x.shape[3]));
  Values outputs = one(op, images.y(x.shape[3]), x.dtype);
  if (op.id == OpId::max_pool) append(outputs, op, images.y(x.shape[3]), DType::i32);
  return outputs;
}

Values pool_gradient(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const Value& y = inputs[0];
  const Images images(op, y);
  for (const Value& input : inputs) need_shape(op, "an image", input, images.y(y.shape[3]));
  if (op.id == OpId::max_pool_gradient) need_dtype(op, inputs[1], DType::i32);
  return one(op, images.x(y.shape[3]), y.dtype);
}

Values attention(const Op& op, Inputs inputs) {
  const Shape result = attended(op, inputs);
  Values outputs = one(op, result, inputs[0].dtype);
  append(outputs, op, softmax_notes(result), DType::f32);
  return outputs;
}

Values attention_gradient(const Op& op, Inputs inputs) {
  need_inputs(op, inputs, 6, 8);
  need_contiguous(op, inputs.first(3));
  const Shape result = attended(op, inputs.subspan(3));
  for (const Value& x : inputs.first(2)) {
    need_shape(op, "the result or its gradient", x, result);
    need_dtype(op, x, inputs[3].dtype);
  }
  need_shape(op, "the second output", inputs[2], softmax_notes(result));
  need_dtype(op, inputs[2], DType::f32);
  Values outputs;
  for (const Value& x : inputs.subspan(3, 3)) append(outputs, op, x.shape, x.dtype);
  return outputs;
}

Values recurrence(const Op& op, Inputs inputs) {
  const Unrolling sizes(op, inputs, 4);
  const DType dtype = inputs[0].dtype;
  need_shape(op, "the sequence", inputs[0], sizes.sequence(sizes.gates));
  need_shape(op, "the weight", inputs[1], {sizes.hidden, sizes.gates});
  need_shape(op, "the bias", inputs[2], {sizes.gates});
  need_shape(op, "the hidden state", inputs[3], sizes.state);
  Values outputs = one(op, sizes.sequence(sizes.hidden), dtype);
  if (sizes.has_memory()) append(outputs, op, sizes.state, dtype);
  append(outputs, op, sizes.trace, dtype);
  return outputs;
}

Values recurrence_gradient(const Op& op, Inputs inputs) {
  const Unrolling sizes(op, inputs, 3);
  const DType dtype = inputs[0].dtype;
  need_shape(op, "the weight", inputs[1], {sizes.gates, sizes.hidden});
  need_shape(op, "the trace", inputs[2], sizes.trace);
  Values outputs = one(op, sizes.sequence(sizes.gates), dtype);
  append(outputs, op, sizes.cell == attr::RecurrentCell::gru ? sizes.sequence(sizes.gates) : Shape{0}, dtype);
  append(outputs, op, sizes.state, dtype);
  append(outputs, op, sizes.has_memory() ? sizes.state : Shape{0}, dtype);
  return outputs;
}

}  // namespace kindling::detail::rules
