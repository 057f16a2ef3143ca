#include <algorithm>

#include "capture/passes.hpp"
#include "kindling/detail/dispatch.hpp"

namespace kindling::detail {
namespace {

/// The input that the instruction leaves as it is, if it only multiplies or divides by 1.
const Value* unchanged_input(const Instruction& instruction) {
  const auto& [op, inputs, outputs, fences, fusion, stages] = instruction;
  if (op.id != OpId::mul && op.id != OpId::div) return nullptr;
  const Value* other =
      is_number(inputs[1], 1) ? &inputs[0] : (op.id == OpId::mul && is_number(inputs[0], 1) ? &inputs[1] : nullptr);
  return other && is_whole(*other) && other->shape == outputs[0].shape ? other : nullptr;
}

/// The `full` that an elementwise instruction on scalars amounts to.
Instruction evaluated(Instruction instruction) {
  for (Value& input : instruction.inputs) input.backend = nullptr;
  const Value result = dispatch(instruction.op, instruction.inputs)[0];
  const Value& output = instruction.outputs[0];
  instruction.op = {OpId::full, attr::Creation{output.shape, output.dtype}};
  instruction.inputs = {make_scalar("compile", load(result.dtype, result.data()), output.dtype)};
  return instruction;
}

}  // namespace

Graph fold_scalars(Graph graph) {
  std::unordered_map<const Storage*, Value> filled;
  Substitution substitution;
  for (Instruction& instruction : graph.instructions) {
    substitution.apply(instruction);
    if (info(instruction.op.id).family == Family::elementwise) {
      for (Value& input : instruction.inputs) {
        // The dtypes differ after a bitcast, and for the 16-bit floats, whose scalars are wider than their elements.
        const auto known = filled.find(input.storage.get());
        if (known != filled.end() && known->second.dtype == input.dtype) input = known->second;
      }
      if (std::ranges::all_of(instruction.inputs, &Value::is_scalar)) instruction = evaluated(instruction);
      if (const Value* same = unchanged_input(instruction)) substitution.replace(instruction.outputs[0], *same);
    }
    if (instruction.op.id == OpId::full) filled[instruction.outputs[0].storage.get()] = instruction.inputs[0];
  }
  substitution.apply(graph);
  return graph;
}

}  // namespace kindling::detail
