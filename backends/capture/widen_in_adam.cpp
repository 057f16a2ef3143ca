// Under autocast a weight's gradient is computed in bf16, and its f32 copy serves only to be read once or twice.

#include <unordered_map>

#include "capture/passes.hpp"
#include "kindling/detail/adam_operands.hpp"

namespace kindling::detail {
namespace {

std::span<Value> gradients_read_by(Instruction& instruction) {
  if (instruction.op.id == OpId::sum_of_squares) return instruction.inputs;
  if (instruction.op.id != OpId::adam) return {};
  return AdamOperands::among(instruction.inputs.size()).gradients_in(instruction.inputs);
}

bool widens_bf16(const Instruction& instruction) {
  if (instruction.op.id != OpId::cast) return false;
  const Value& x = instruction.inputs[0];
  return x.storage && x.dtype == DType::bf16 && x.is_contiguous() && instruction.outputs[0].dtype == DType::f32;
}

}  // namespace

Graph widen_in_adam(Graph graph) {
  std::unordered_map<const Storage*, const Value*> originals;  // by their f32 copies
  for (Instruction& instruction : graph.instructions) {
    if (widens_bf16(instruction)) originals[instruction.outputs[0].storage.get()] = instruction.inputs.data();
    for (Value& gradient : gradients_read_by(instruction)) {
      const auto found = originals.find(gradient.storage.get());
      if (found == originals.end()) continue;
      gradient.storage = found->second->storage;
      gradient.offset += found->second->offset;
      gradient.dtype = DType::bf16;
    }
  }
  return graph;
}

}  // namespace kindling::detail
