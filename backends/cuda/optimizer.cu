// Cuts the operands of `sum_of_squares` and `adam` into tasks, and launches those.

#include "cuda/optimizer.hpp"

#include <vector>

#include "cuda/launch.cuh"
#include "cuda/optimizer.cuh"
#include "kindling/detail/adam_operands.hpp"
#include "src/adam_settings.hpp"

namespace kindling::detail::cuda {
namespace {

template <class Task>
__global__ void __launch_bounds__(block_size) task_kernel(const __grid_constant__ Task task) {
  task.run(blockIdx.x);
}

template <class Task>
void launch_each(Queue& queue, std::span<const Task> tasks) {
  for (const Task& task : tasks) launch_awaiting(queue, task_kernel<Task>, task.shares.blocks(), block_size, task);
}

template <class F>
void visit_capacity(std::size_t tensors, F f) {
  tensors <= few_tensors ? f.template operator()<few_tensors>() : f.template operator()<most_tensors>();
}

Gradient gradient_of(const Value& x) { return {x.data(), x.numel(), x.dtype == DType::bf16}; }

template <int Capacity>
std::vector<SquaresTask<Capacity>> squares_tasks(Queue& queue, Inputs inputs, const Value& total) {
  using Task = SquaresTask<Capacity>;
  std::int64_t blocks = 0;
  for (const Value& x : inputs) blocks += Task::Shares::blocks_for(x.numel());
  std::vector<Task> tasks{{queue.scratch<double>(blocks), total.data<float>()}};
  for (const Value& x : inputs) {
    if (const Task& task = tasks.back(); task.shares.is_full())
      tasks.push_back({task.sums, task.total, nullptr, task.blocks_before + task.shares.blocks()});
    tasks.back().tensors[tasks.back().shares.add(x.numel())] = gradient_of(x);
  }
  tasks.back().ticket = queue.ticket();
  return tasks;
}

/// Ops that are added to the same `tasks` must have the same rate and factor.
template <int Capacity>
void add_update(std::vector<AdamTask<Capacity>>& tasks, Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  using enum AdamOperands::Role;
  const auto operands = AdamOperands::among(inputs.size());
  const Value& lr = inputs[operands.rate()];
  const float* factor = operands.has_factor ? inputs[operands.factor()].data<float>() : nullptr;
  const AdamSettings settings = settings_of(op.get<attr::Adam>());
  for (std::size_t i = 0; i < operands.count; ++i) {
    if (tasks.empty() || tasks.back().shares.is_full())
      tasks.push_back({lr.data(), lr.dtype == DType::f64, factor, queue.guard(op.writes_state), queue.ticket()});
    const auto at = [&](Inputs values, std::size_t role) { return values[operands.at(role, i)].data<float>(); };
    tasks.back().tensors[tasks.back().shares.add(inputs[i].numel())] = {
        {at(outputs, parameter), at(outputs, mean), at(outputs, square)},
        {at(inputs, parameter), at(inputs, mean), at(inputs, square)},
        operands.outputs() + i < outputs.size() ? outputs[operands.outputs() + i].data<BFloat16>() : nullptr,
        gradient_of(inputs[operands.at(gradient, i)]),
        outputs[operands.at(step, i)].data<long long>(),
        inputs[operands.at(step, i)].data<long long>(),
        settings};
  }
}

}  // namespace

void sum_of_squares(Queue& queue, const Op& /*op*/, Inputs inputs, Inputs outputs) {
  visit_capacity(inputs.size(), [&]<int Capacity> {
    launch_each<SquaresTask<Capacity>>(queue, squares_tasks<Capacity>(queue, inputs, outputs[0]));
  });
}

void adam(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_capacity(AdamOperands::among(inputs.size()).count, [&]<int Capacity> {
    std::vector<AdamTask<Capacity>> tasks;
    add_update(tasks, queue, op, inputs, outputs);
    launch_each<AdamTask<Capacity>>(queue, tasks);
  });
}

void OptimizerStages::launch(Queue& queue, const void* kernel, std::span<void* const> addresses) const {
  visit_capacity(capacity(), [&]<int Capacity> {
    std::vector<SquaresTask<Capacity>> sums(1);
    if (squares) sums = squares_tasks<Capacity>(queue, squares->inputs, squares->outputs[0]);
    std::vector<AdamTask<Capacity>> adams;
    for (const Instruction& update : updates) add_update(adams, queue, update.op, update.inputs, update.outputs);

    OptimizerTask<Capacity> task{sums.back(), adams.front(), queue.mailbox()};
    std::vector<void*> arguments{&task};
    arguments.insert(arguments.end(), addresses.begin(), addresses.end());
    launch_each<SquaresTask<Capacity>>(queue, std::span(sums).first(sums.size() - 1));
    queue.launch_awaiting(kernel, task.first_blocks() + task.adam.shares.blocks(), block_size, arguments.data());
    launch_each<AdamTask<Capacity>>(queue, std::span(adams).subspan(1));
  });
}

int OptimizerStages::capacity() const {
  std::size_t updated = 0;
  for (const Instruction& update : updates) updated += AdamOperands::among(update.inputs.size()).count;
  return std::max(updated, squares ? squares->inputs.size() : 0) <= few_tensors ? few_tensors : most_tensors;
}

}  // namespace kindling::detail::cuda
