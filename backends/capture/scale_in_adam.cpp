// Clipping multiplies every gradient by one number, which costs nothing where the gradients are read anyway.

#include <algorithm>
#include <unordered_map>

#include "capture/passes.hpp"
#include "kindling/detail/adam_operands.hpp"

namespace kindling::detail {

Graph scale_in_adam(Graph graph) {
  std::unordered_map<const Storage*, const Instruction*> scalings;  // by their results
  for (Instruction& instruction : graph.instructions) {
    std::vector<Value>& inputs = instruction.inputs;
    if (instruction.op.id == OpId::mul && inputs[0].storage && inputs[1].storage && inputs[0].is_contiguous() &&
        inputs[0].shape == instruction.outputs[0].shape && inputs[1].numel() == 1)
      scalings[instruction.outputs[0].storage.get()] = &instruction;
    const auto operands = AdamOperands::among(inputs.size());
    if (instruction.op.id != OpId::adam || operands.has_factor) continue;

    const std::span gradients = operands.gradients_in(inputs);
    const auto factor_of = [&](const Value& gradient) -> const Value* {
      const auto found = scalings.find(gradient.storage.get());
      const bool is_scaled =
          found != scalings.end() && is_whole(gradient) && gradient.dtype == found->second->inputs[1].dtype;
      return is_scaled ? &found->second->inputs[1] : nullptr;
    };
    const Value* factor = factor_of(gradients[0]);
    const auto shares_factor = [&](const Value& gradient) {
      const Value* own = factor_of(gradient);
      return own && own->storage == factor->storage && own->offset == factor->offset;
    };
    if (!factor || !std::ranges::all_of(gradients, shares_factor)) continue;

    for (Value& gradient : gradients) {
      const Value& unscaled = scalings[gradient.storage.get()]->inputs[0];
      gradient.storage = unscaled.storage;
      gradient.offset = unscaled.offset;
    }
    static_cast<Layout&>(inputs.emplace_back(*factor)) = {{}, {}, factor->dtype, factor->offset};
  }
  return graph;
}

}  // namespace kindling::detail
