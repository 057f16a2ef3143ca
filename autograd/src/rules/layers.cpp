// Matrix products and the coarse ops.

#include "kindling/autodiff.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "src/rule.hpp"

namespace kindling::detail {
namespace {

using kindling::matmul;
using S = const Step&;

/// The gradient by way of the op's decomposition, which can be differentiated again where a fused kernel's cannot.
Tensor through_decomposition(S step) {
  Values inputs(step.values.begin(), step.values.begin() + static_cast<std::ptrdiff_t>(step.input_count));
  // A node of its own stops the inner pass short of the input's hooks, and of other inputs with the same history.
  inputs[step.input] = to_device(inputs[step.input], inputs[step.input].device());
  const Values outputs = info(step.op.id).decomposition(step.op, inputs);
  Tensor total;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!step.gradients[i].defined()) continue;
    const Tensor part = grad(Tensor(outputs[i]), {Tensor(inputs[step.input])},
                             {.grad_output = step.gradients[i], .create_graph = true})[0];
    total = total.defined() ? total + part : part;
  }
  return total;
}

Tensor through_cross_entropy(S step, const Tensor& fused_gradient) {
  if (is_grad_enabled()) return through_decomposition(step);
  return fused_gradient * (step.gradient.dim() == 0 ? step.gradient : step.gradient.unsqueeze(1));
}

/// Another op with the attributes of the step's.
Op relative(S step, OpId id) {
  Op op = step.op;
  op.id = id;
  return op;
}

/// The partner of a convolution or a pooling, which is linear in its inputs.
template <class... Tensors>
Value slide(S step, OpId id, const Tensors&... inputs) {
  return run_op(relative(step, id), inputs.contiguous().raw()...);
}

/// Runs the op that gives the gradients of the step's op, once for all its inputs. If the pass is itself tracked, that
/// op is decomposed, so it needs no rule of its own.
const Values& run_gradient_op(S step, OpId id, std::initializer_list<Tensor> saved) {
  if (!step.shared.empty()) return step.shared;
  Values inputs{step.gradient.contiguous().raw()};
  for (const Tensor& x : saved) {
    if (x.defined()) inputs.push_back(x.raw());
  }
  const ModeGuard differentiable(&Modes::decompose, is_grad_enabled() || thread_modes().decompose);
  return step.shared = dispatch(relative(step, id), inputs);
}

constexpr Partial through_normalize = [](S s, A x, B weight) {
  const Values& gradients = run_gradient_op(s, OpId::normalize_gradient, {x, weight});
  return s.input == 0 ? Tensor(gradients[0]) : Tensor(gradients[1]).index({Slice{}, s.input - 1}).sum(0);
};

constexpr Partial through_normalize_columns = [](S s, A x, B weight, C /*bias*/) {
  if (is_grad_enabled()) return through_decomposition(s);
  const Values& gradients = run_gradient_op(s, OpId::normalize_columns_gradient, {x, weight});
  return s.input == 0 ? Tensor(gradients[0]) : Tensor(Tensor(gradients[1])[s.input - 1]);
};

constexpr Partial through_max_pool = [](G g, S s, const Everything& saved) {
  if (is_grad_enabled()) return through_decomposition(s);
  return Tensor(slide(s, OpId::max_pool_gradient, g, IntTensor(saved.outputs[1])));
};

constexpr Partial through_attention = [](G g, S s, const Everything& saved) {
  if (is_grad_enabled()) return through_decomposition(s);
  if (s.shared.empty()) {
    Values inputs{g.contiguous().raw(), saved.outputs[0], saved.outputs[1]};
    for (const Value& input : saved.inputs) inputs.push_back(input);
    s.shared = dispatch(relative(s, OpId::attention_gradient), inputs);
  }
  return Tensor(s.shared[s.input]);
};

/// The kernel walks back through time. What is left for the weight and the bias is a sum over all the steps at once.
constexpr Partial through_recurrence = [](S s, const Everything& saved) {
  if (is_grad_enabled()) return through_decomposition(s);
  const Tensor trace(saved.outputs.back());
  if (s.shared.empty()) {
    const auto arrived = [&](std::size_t i) {
      return (s.gradients[i].defined() ? s.gradients[i].contiguous() : zeros_like(Tensor(saved.outputs[i]))).raw();
    };
    Values inputs{arrived(0), Tensor(saved.inputs[1]).transpose().contiguous().raw(), trace.raw()};
    if (s.op.get<attr::Recurrence>().cell == attr::RecurrentCell::lstm) inputs.push_back(arrived(1));
    s.shared = dispatch(relative(s, OpId::recurrence_gradient), inputs);
  }
  if (s.input == 0 || s.input > 2) return Tensor(s.shared[s.input == 0 ? 0 : s.input - 1]);
  const Tensor hidden_share = Tensor(s.shared[s.shared[1].numel() > 0 ? 1 : 0]).flatten(0, 1);
  if (s.input == 2) return hidden_share.sum(0);
  return matmul(hidden_share.transpose(), trace.flatten(0, 1).index({Slice{}, 0})).transpose();
};

constexpr Partial summed_over_pixels = [](G g) { return g.sum({0, 1, 2}); };

// clang-format off
constexpr Rule rules[] = {
    {OpId::matmul,        {[](G g, B b) { return matmul(g, b.transpose()); },
                           [](G g, A a) { return matmul(a.transpose(), g); }}},
    {OpId::linear,        {[](G g, B weight) { return matmul(g, weight); },
                           [](G g, A x) { return matmul(g.transpose(), x); },
                           [](G g) { return g.sum(0); }}},
    {OpId::softmax,       {[](S s, Y y) { return run_gradient_op(s, OpId::softmax_gradient, {y})[0]; }}},
    {OpId::normalize,     {through_normalize, through_normalize, through_normalize}},
    {OpId::cross_entropy, {[](S s, A /*logits*/, const Input<1, IntTensor>& /*targets*/, C /*weight*/, const Output<1>& fused) {
                             return through_cross_entropy(s, fused);
                           }}},
    {OpId::normalize_columns, {through_normalize_columns, through_normalize_columns, through_normalize_columns}},
    {OpId::attention,         {through_attention, through_attention, through_attention}},
    {OpId::recurrence,        {through_recurrence, through_recurrence, through_recurrence}},
    {OpId::max_pool,          {through_max_pool}},
    {OpId::sum_pool,          {[](G g, S s) { return slide(s, OpId::sum_pool_gradient, g); }}},
    {OpId::sum_pool_gradient, {[](G g, S s) { return slide(s, OpId::sum_pool, g); }}},
    {OpId::convolution,
     {[](G g, S s, B weight) { return slide(s, OpId::transposed_convolution, g, weight); },
      [](G g, S s, A x) { return slide(s, OpId::convolution_weight_gradient, g, x); },
      summed_over_pixels}},
    {OpId::transposed_convolution,
     {[](G g, S s, B weight) { return slide(s, OpId::convolution, g, weight); },
      [](G g, S s, A y) { return slide(s, OpId::convolution_weight_gradient, y, g); },
      summed_over_pixels}},
    {OpId::convolution_weight_gradient,
     {[](G g, S s, B x) { return slide(s, OpId::convolution, x, g); },
      [](G g, S s, A y) { return slide(s, OpId::transposed_convolution, y, g); }}},
};
// clang-format on

}  // namespace

std::span<const Rule> layer_rules() { return rules; }

}  // namespace kindling::detail
