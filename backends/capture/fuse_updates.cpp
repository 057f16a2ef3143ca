// With a small batch a weight's gradient is larger than the operands of its product. Those are then the cheaper to
// keep, so the product moves down to the optimizer, and its kernel updates the weight without storing the gradient.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"
#include "kindling/detail/adam_operands.hpp"

namespace kindling::detail {
namespace {

using Extent = Fusion::Extent;

bool is_worth_delaying(const Instruction& instruction) {
  const Fusion* fusion = instruction.fusion.get();
  if (!fusion || !fusion->starts_with_product() || instruction.outputs.size() != 1) return false;
  if (std::ranges::any_of(fusion->steps, &Fusion::Step::is_sum) || !fusion->steps.back().output) return false;
  std::size_t kept = 0;
  std::unordered_set<const Storage*> counted;
  for (const Value& x : instruction.inputs) {
    if (!x.storage || Placeholder::of(x).source == Placeholder::Source::argument) continue;
    if (counted.insert(x.storage.get()).second) kept += x.storage->bytes;
  }
  return is_whole(instruction.outputs[0]) && kept <= instruction.outputs[0].bytes();
}

/// The `adam` instruction for some of its parameters.
Instruction part_of(const Instruction& adam, const std::vector<std::size_t>& parameters) {
  const auto operands = AdamOperands::among(adam.inputs.size());
  Instruction part{adam.op, {}, {}, adam.fences_before};
  for (std::size_t role = 0; role < AdamOperands::roles; ++role) {
    for (const std::size_t i : parameters) {
      part.inputs.push_back(adam.inputs[operands.at(role, i)]);
      if (role != AdamOperands::gradient) part.outputs.push_back(adam.outputs[operands.at(role, i)]);
    }
  }
  part.inputs.push_back(adam.inputs[operands.rate()]);
  return part;
}

/// Puts `product` in the place of the one gradient of `adam`. The cells stay the first inputs, as in any write.
Instruction joined(const Instruction& product, Instruction adam) {
  adam.inputs.erase(adam.inputs.begin() + AdamOperands::gradient);
  Fusion fusion = *product.fusion;
  for (Fusion::Step& step : fusion.steps) {
    for (Fusion::Source& source : step.sources) source.index += source.is_step ? 0 : adam.inputs.size();
  }
  fusion.steps.back().output.reset();
  Fusion::Step update{OpId::adam, Extent::elements, DType::f32, DType::f32};
  for (std::size_t i = 0; i < adam.inputs.size(); ++i) update.sources.push_back({false, i});
  update.sources.insert(update.sources.begin() + AdamOperands::gradient, {true, fusion.steps.size() - 1});
  fusion.steps.push_back(std::move(update));
  adam.inputs.insert(adam.inputs.end(), product.inputs.begin(), product.inputs.end());
  adam.fusion = std::make_shared<Fusion>(std::move(fusion));
  return adam;
}

}  // namespace

Graph fuse_updates(Graph graph) {
  const std::vector<int> reads = graph.read_counts();
  std::unordered_map<const Storage*, const Instruction*> products;  // by their results
  std::vector<Instruction> kept;
  for (const Instruction& instruction : graph.instructions) {
    if (is_worth_delaying(instruction)) products[instruction.outputs[0].storage.get()] = &instruction;
    const auto operands = AdamOperands::among(instruction.inputs.size());
    if (instruction.op.id != OpId::adam || operands.has_factor) {
      kept.push_back(instruction);
      continue;
    }
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < operands.count; ++i) {
      const Value& gradient = operands.gradients_in(instruction.inputs)[i];
      const auto found = products.find(gradient.storage.get());
      const bool can_join = found != products.end() && found->second->fences_before == instruction.fences_before &&
                            is_whole(gradient) && gradient.dtype == DType::f32 &&
                            found->second->outputs[0].dtype == DType::f32 && reads[Placeholder::of(gradient).id] == 1;
      can_join ? kept.push_back(joined(*found->second, part_of(instruction, {i}))) : others.push_back(i);
    }
    if (!others.empty()) kept.push_back(part_of(instruction, others));
  }
  graph.instructions = std::move(kept);
  return graph;
}

}  // namespace kindling::detail
