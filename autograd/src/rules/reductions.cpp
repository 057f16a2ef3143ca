// The rules for products never divide, so they and their own derivatives stay exact where a factor is 0.

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"
#include "src/rule.hpp"

namespace kindling::detail {
namespace {

using S = const Step&;

attr::Reduction keeping_axes(S step) { return {step.op.get<attr::Reduction>().axes, true}; }

/// A tensor of the output's shape, spread over the input's.
Tensor spread(const Tensor& x, S step) {
  return x.reshape(reduced_shape(step.input_shape(), keeping_axes(step))).expand(step.input_shape());
}

Tensor shared_among_ties(S step, const Tensor& x, const Tensor& extreme) {
  const BoolTensor tied = (x == spread(extreme, step)) | isnan(x);
  const Tensor g = widened(step.gradient);
  const IntTensor ties(run_op({OpId::sum, step.op.get<attr::Reduction>()}, tied.raw()));
  return kindling::where(tied, spread(g / ties.to_float(g.dtype()), step), 0);
}

/// `x` moved along its last axis, towards the end if `by` is positive, with `fill` coming in.
Tensor shifted(const Tensor& x, std::int64_t by, double fill) { return x.pad({by, -by}, {.value = fill}); }

Tensor product_before(const Tensor& x) { return shifted(x, 1, 1).cumprod(-1); }

Tensor product_of_others(S step, const Tensor& x) {
  if (x.numel() == 0) return x;
  Shape order;
  for (const bool reduced : {false, true}) {
    for (int axis = 0; axis < x.dim(); ++axis) {
      if (keeping_axes(step).has(axis) == reduced) order.push_back(axis);
    }
  }
  const Tensor arranged = widened(x).permute(order);
  const Tensor rows = arranged.reshape({-1, reduced_count(x.shape(), keeping_axes(step))});
  const Tensor others = product_before(rows) * product_before(rows.flip(-1)).flip(-1);
  return others.reshape(arranged.shape()).permute(inverse_order(order));
}

/// Solves `r[i] = g[i] + x[i + 1] * r[i + 1]` by doubling the reach of each term; the gradient is `r` times the product
/// of the elements before.
Tensor through_cumprod(S step, const Tensor& input) {
  if (input.numel() == 0) return input;
  const int axis = step.op.get<attr::Along>().axis;
  const Tensor x = widened(input).transpose(axis, -1);
  Tensor r = widened(step.gradient).transpose(axis, -1);
  Tensor factor = shifted(x, -1, 0);
  for (std::int64_t reach = 1; reach < x.size(-1); reach *= 2) {
    r += factor * shifted(r, -reach, 0);
    factor *= shifted(factor, -reach, 0);
  }
  return (product_before(x) * r).transpose(axis, -1);
}

constexpr Partial among_ties = [](S s, A a, Y y) { return shared_among_ties(s, a, y); };
constexpr Partial twice_own = [](G g, S s, const Everything& all) { return 2 * g * Tensor(all.inputs[s.input]); };

// clang-format off
constexpr Rule rules[] = {
    {OpId::sum,     {[](G g, S s) { return spread(g, s); }}},
    {OpId::mean,    {[](G g, S s) { return spread(g / reduced_count(s.input_shape(), keeping_axes(s)), s); }}},
    {OpId::prod,    {[](G g, S s, A a) { return spread(g, s) * product_of_others(s, a); }}},
    {OpId::amax,    {among_ties}},
    {OpId::amin,    {among_ties}},
    {OpId::cumsum,  {[](G g, S s) { const int axis = s.op.get<attr::Along>().axis; return g.flip(axis).cumsum(axis).flip(axis); }}},
    {OpId::cumprod, {[](S s, A a) { return through_cumprod(s, a); }}},
    {OpId::sum_of_squares, {twice_own, twice_own, twice_own}},
};
// clang-format on

}  // namespace

std::span<const Rule> reduction_rules() { return rules; }

}  // namespace kindling::detail
