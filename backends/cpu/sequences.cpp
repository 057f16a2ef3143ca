// Shares attention's heads, and a recurrence's rows, among the threads. None of them waits for another.

#include "cpu/kernel_table.hpp"
#include "cpu/memory.hpp"
#include "cpu/ops.hpp"
#include "cpu/packed_matrices.hpp"

namespace kindling::detail::cpu {
namespace {

template <class Problem>
void share_rows(Problem p, void (*unroll)(const Problem&, std::int64_t, std::int64_t, float*), const Shape& weight) {
  constexpr std::int64_t most_rows = 48;
  const PackedMatrices packed(matrix(p.weight, weight[1], 1), weight[0], weight[1]);
  p.weight = reinterpret_cast<const float*>(packed[0].data);
  const double work = static_cast<double>(p.steps * p.rows) * static_cast<double>(p.hidden * p.gates);
  const std::int64_t rows = std::min(work < work_per_task ? p.rows : ceil_div(p.rows, get_num_threads()), most_rows);
  share_with_workspace(ceil_div(p.rows, rows), work, rows * weight[1], [&](std::int64_t item, float* workspace) {
    unroll(p, item * rows, std::min(rows, p.rows - item * rows), workspace);
  });
}

}  // namespace

void attention(const Op& op, Inputs inputs, Inputs outputs) {
  const AttentionProblem<float> problem(op, inputs, outputs);
  const AttentionHead<float> first = problem.head(0);
  const std::int64_t floats = 2 * queries_at_a_time * first.k.count;
  const double work = static_cast<double>(problem.heads * first.q.count) *
                      static_cast<double>(first.k.count * (first.k.width + first.v.width));
  const std::int64_t blocks = problem.is_gradient ? 1 : ceil_div(first.q.count, queries_at_a_time);
  share_with_workspace(problem.heads * blocks, work, floats, [&](std::int64_t item, float* workspace) {
    const std::int64_t head = item / blocks;
    const AttentionHead<float> following = problem.head(std::min(head + 1, problem.heads - 1));
    if (problem.is_gradient) return kernels().attend_backward(problem.head(head), following, workspace);
    kernels().attend(problem.head(head), following, item % blocks * queries_at_a_time, workspace);
  });
}

void recurrence(const Op& op, Inputs inputs, Inputs outputs) {
  if (op.id == OpId::recurrence) return share_rows({op, inputs, outputs}, kernels().unroll, inputs[1].shape);
  share_rows({op, inputs, outputs}, kernels().unroll_backward, inputs[1].shape);
}

}  // namespace kindling::detail::cpu
