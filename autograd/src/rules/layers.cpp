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
  const Tensor output(info(step.op.id).decomposition(step.op, inputs)[0]);
  return grad(output, {Tensor(inputs[step.input])}, {.grad_output = step.gradient, .create_graph = true})[0];
}

Tensor through_cross_entropy(S step, const Tensor& fused_gradient) {
  if (is_grad_enabled()) return through_decomposition(step);
  return fused_gradient * (step.gradient.dim() == 0 ? step.gradient : step.gradient.unsqueeze(1));
}

/// Runs the op that gives the gradients of the step's op, once for all its inputs. If the pass is itself tracked, that
/// op is decomposed, so it needs no rule of its own.
const Values& run_gradient_op(S step, OpId id, std::initializer_list<Tensor> saved) {
  if (!step.shared.empty()) return step.shared;
  Op op = step.op;
  op.id = id;
  Values inputs{step.gradient.contiguous().raw()};
  for (const Tensor& x : saved) {
    if (x.defined()) inputs.push_back(x.raw());
  }
  const ModeGuard differentiable(&Modes::decompose, is_grad_enabled() || thread_modes().decompose);
  return step.shared = dispatch(op, inputs);
}

constexpr Partial through_normalize = [](S s, A x, B weight) {
  const Values& gradients = run_gradient_op(s, OpId::normalize_gradient, {x, weight});
  return s.input == 0 ? Tensor(gradients[0]) : Tensor(gradients[1]).index({Slice{}, s.input - 1}).sum(0);
};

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
};
// clang-format on

}  // namespace

std::span<const Rule> layer_rules() { return rules; }

}  // namespace kindling::detail
