// Shares the rows of a softmax or a norm among the threads.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cpu {
namespace {

/// These ops do several times the work of a simple one on each element.
std::int64_t rows_per_task(std::int64_t length) { return ceil_div(elements_per_task / 4, length); }

}  // namespace

void softmax(const Op& op, Inputs inputs, Inputs outputs) {
  const SoftmaxProblem<float> problem(op, inputs, outputs);
  parallel_for(problem.rows, rows_per_task(problem.length),
               [&](std::int64_t begin, std::int64_t end) { kernels().softmax(problem, begin, end); });
}

void normalize(const Op& op, Inputs inputs, Inputs outputs) {
  const NormalizeProblem<float> problem(op, inputs, outputs);
  const std::int64_t together = problem.gradient ? rows_per_partial_sum : 1;
  parallel_for(problem.rows, ceil_div(rows_per_task(problem.length), together) * together,
               [&](std::int64_t begin, std::int64_t end) { kernels().normalize(problem, begin, end); });
}

}  // namespace kindling::detail::cpu
