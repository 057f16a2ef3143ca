// The norm for clipping, the arithmetic on single numbers that gives the factor and the scheduled rate, and Adam's
// update of each group move down to the last of those updates, and become the stages of one kernel.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"
#include "kindling/detail/adam_operands.hpp"

namespace kindling::detail {
namespace {

using Instructions = std::vector<Instruction>;

bool is_update(const Instruction& instruction) { return instruction.op.id == OpId::adam && !instruction.fusion; }

/// The rate, and perhaps the factor.
Inputs numbers_of(const Instruction& update) {
  return Inputs(update.inputs).subspan(AdamOperands::among(update.inputs.size()).rate());
}

Inputs tensors_of(const Instruction& update) {
  return Inputs(update.inputs).first(update.inputs.size() - numbers_of(update).size());
}

bool writes_any(const Instruction& instruction, Inputs values) {
  return std::ranges::any_of(instruction.outputs, [&](const Value& y) { return is_among(y, values); });
}

bool can_swap(const Instruction& earlier, const Instruction& later) {
  if (earlier.op.writes_state && can_throw(later.op.id)) return false;
  return !writes_any(earlier, later.inputs) && !writes_any(earlier, later.outputs) &&
         !writes_any(later, earlier.inputs);
}

/// Takes out the last instruction to write any of the values, if it `suits` and could as well come after all the
/// others.
template <class Suits>
std::optional<Instruction> take_writer(Instructions& all, Inputs values, Suits suits) {
  const auto writer = std::find_if(all.rbegin(), all.rend(), [&](const auto& one) { return writes_any(one, values); });
  if (writer == all.rend() || !suits(*writer)) return std::nullopt;
  if (!std::all_of(all.rbegin(), writer, [&](const auto& later) { return can_swap(*writer, later); }))
    return std::nullopt;
  Instruction taken = std::move(*writer);
  all.erase(writer.base() - 1);
  return taken;
}

/// The stages overlap, and an update waits only for its numbers.
bool can_precede(const Instruction& stage, const Instruction& update) {
  if (!is_update(stage)) return !writes_any(stage, tensors_of(update)) && !writes_any(update, stage.inputs);
  return can_swap(stage, update) && std::ranges::equal(numbers_of(stage), numbers_of(update), same_value);
}

/// Takes out the stages that `update` can follow in one kernel.
Instructions take_stages(Instructions& all, const Instruction& update) {
  const auto precedes = [&](const Instruction& stage) { return can_precede(stage, update); };
  const auto gives_numbers = [&](const Instruction& writer) {
    if (!writer.stages.empty()) return std::ranges::all_of(writer.stages, precedes);
    return writer.fusion && writer.fusion->count == 1 && !writer.fusion->starts_with_product() && precedes(writer);
  };
  std::optional<Instruction> numbers = take_writer(all, numbers_of(update), gives_numbers);
  if (!numbers) return {};
  if (!numbers->stages.empty()) return std::move(numbers->stages);

  const auto is_norm = [&](const Instruction& writer) {
    return writer.op.id == OpId::sum_of_squares && precedes(writer);
  };
  if (std::optional<Instruction> norm = take_writer(all, numbers->inputs, is_norm)) return {*norm, *numbers};
  return {*numbers};
}

Instruction in_stages(Instructions stages) {
  Instruction whole{stages.back().op, {}, {}, stages.back().fences_before};
  for (const Instruction& stage : stages) {
    whole.inputs.insert(whole.inputs.end(), stage.inputs.begin(), stage.inputs.end());
    whole.outputs.insert(whole.outputs.end(), stage.outputs.begin(), stage.outputs.end());
  }
  whole.stages = std::move(stages);
  return whole;
}

}  // namespace

Graph fuse_optimizer(Graph graph) {
  for (Instruction& next : std::exchange(graph.instructions, {})) {
    Instructions stages = is_update(next) ? take_stages(graph.instructions, next) : Instructions();
    stages.push_back(std::move(next));
    graph.instructions.push_back(stages.size() == 1 ? std::move(stages[0]) : in_stages(std::move(stages)));
  }
  return graph;
}

}  // namespace kindling::detail
