// Ops that move elements: the gradient moves them back.

#include "kindling/backend.hpp"
#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"
#include "src/rule.hpp"

namespace kindling::detail {
namespace {

using S = const Step&;
using Positions = const Input<1, IntTensor>&;

/// Zeros that take no memory.
Value zeros(const Tensor& like, const Shape& shape) { return filled_view(like.raw(), shape, 0); }

int axis_of(S step) { return step.op.get<attr::Along>().axis; }

Value added_at(const Tensor& g, const Shape& shape, int axis, const Value& index) {
  return run_op({OpId::scatter_add, attr::Along{axis}}, zeros(g, shape), index, g.raw());
}

Value from_windows(S step) {
  const auto [axis, size, stride] = step.op.get<attr::Windows>();
  const Tensor g = Tensor(move_axis(step.gradient.raw(), step.gradient.dim() - 1, axis + 1)).flatten(axis, axis + 1);
  const Value positions = unfold(iota(g.raw(), step.input_shape()[axis]), 0, size, stride);
  return added_at(g, step.input_shape(), axis, spread_along(positions, g.shape(), axis));
}

Value part_of_cat(S step) {
  std::int64_t start = 0;
  for (std::size_t i = 0; i < step.input; ++i) start += step.shape(i)[axis_of(step)];
  return narrow(step.gradient.raw(), axis_of(step), start, step.input_shape()[axis_of(step)]);
}

/// Of the source elements that were scattered to one place, only the last had any effect.
Value from_scatter(S step, Positions index) {
  const int axis = axis_of(step);
  const Value turn = spread_along(iota(index.raw(), index.size(axis)), index.shape(), axis);
  const Value nobody = filled_view(turn, step.shape(0), -1);
  const Value last = take_along(run_op(step.op, nobody, index.raw(), turn), axis, index.raw());
  return where(elementwise(OpId::eq, last, turn), take_along(step.gradient.raw(), axis, index.raw()), 0);
}

constexpr Partial cat_part = [](S s) { return part_of_cat(s); };

// clang-format off
constexpr Rule rules[] = {
    {OpId::reshape,     {[](G g, S s) { return g.reshape(s.input_shape()); }}},
    {OpId::expand,      {[](G g, S s) { return sum_to(g.raw(), s.input_shape()); }}},
    {OpId::permute,     {[](G g, S s) { return g.permute(inverse_order(s.op.get<attr::Permutation>().axes)); }}},
    {OpId::to_device,   {[](G g, S s) { return g.to_device(s.values[0].backend->device()); }}},
    {OpId::slice,       {[](G g, S s) { return slice_put(zeros(g, s.input_shape()), s.op.get<attr::Region>(), g.raw()); }}},
    {OpId::slice_put,   {[](G g, S s) { return run_op(s.op, g.raw(), zeros(g, s.shape(1))); },
                         [](G g, S s) { return slice(g.raw(), s.op.get<attr::Region>()); }}},
    {OpId::unfold,      {[](S s) { return from_windows(s); }}},
    {OpId::cat,         {cat_part, cat_part, cat_part}},
    {OpId::gather,      {[](G g, S s, Positions index) { return added_at(g, s.input_shape(), axis_of(s), index.raw()); }}},
    {OpId::scatter,     {[](G g, S s, Positions index) { return run_op(s.op, g.raw(), index.raw(), zeros(g, index.shape())); },
                         {},
                         [](S s, Positions index) { return from_scatter(s, index); }}},
    {OpId::scatter_add, {[](G g) { return g; },
                         {},
                         [](G g, S s, Positions index) { return take_along(g.raw(), axis_of(s), index.raw()); }}},
};
// clang-format on

}  // namespace

std::span<const Rule> shape_rules() { return rules; }

}  // namespace kindling::detail
