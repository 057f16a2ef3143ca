// Shares attention's heads, and a recurrence's rows, among the threads. None of them waits for another.

#include "cpu/kernel_table.hpp"
#include "cpu/memory.hpp"
#include "cpu/ops.hpp"

namespace kindling::detail::cpu {
namespace {

template <class Problem>
void share_rows(const Problem& p, void (*unroll)(const Problem&, std::int64_t, std::int64_t, float*)) {
  constexpr std::int64_t most_rows = 48;
  const double work = static_cast<double>(p.steps * p.rows) * static_cast<double>(p.hidden * p.gates);
  const std::int64_t rows = std::min(work < work_per_task ? p.rows : ceil_div(p.rows, get_num_threads()), most_rows);
  share_with_workspace(ceil_div(p.rows, rows), work, unrolling_floats(p, rows),
                       [&](std::int64_t item, float* workspace) {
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
  if (problem.is_gradient) {
    return share_with_workspace(problem.heads, work, floats, [&](std::int64_t head, float* workspace) {
      kernels().attend_backward(problem.head(head), workspace);
    });
  }
  const std::int64_t blocks = ceil_div(first.q.count, queries_at_a_time);
  share_with_workspace(problem.heads * blocks, work, floats / 2, [&](std::int64_t item, float* workspace) {
    kernels().attend(problem.head(item / blocks), item % blocks * queries_at_a_time, workspace);
  });
}

void recurrence(const Op& op, Inputs inputs, Inputs outputs) {
  if (op.id == OpId::recurrence) return share_rows({op, inputs, outputs}, kernels().unroll);
  share_rows({op, inputs, outputs}, kernels().unroll_backward);
}

}  // namespace kindling::detail::cpu
