// Under autocast each step starts by reading every f32 weight to make a bf16 copy. Adam has just had those weights in
// its registers, so it can leave the copies for the next step. The casts are taken out before they can be fused, and
// handed to Adam once the order of the kernels is settled.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "capture/passes.hpp"
#include "kindling/detail/adam_operands.hpp"

namespace kindling::detail {
namespace {

using Source = Placeholder::Source;

bool narrows_to_bf16(const Instruction& instruction) {
  return instruction.op.id == OpId::cast && instruction.inputs[0].dtype == DType::f32 &&
         instruction.outputs[0].dtype == DType::bf16 && is_whole(instruction.inputs[0]) &&
         is_whole(instruction.outputs[0]);
}

/// None unless it is Adam's own kernel.
std::span<const Value> parameters_of(const Instruction& instruction) {
  if (instruction.op.id != OpId::adam || instruction.fusion || !instruction.op.writes_state) return {};
  return std::span(instruction.inputs).first(AdamOperands::among(instruction.inputs.size()).count);
}

/// The cells whose one write is Adam's, each with the fences before that.
std::unordered_map<const Storage*, int> updated_once(const Graph& graph) {
  std::unordered_map<const Storage*, int> cells;
  for (const Instruction& instruction : graph.instructions) {
    const auto parameters = parameters_of(instruction);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Placeholder& old = Placeholder::of(parameters[i]);
      if (old.source == Source::cell && graph.cells[old.index].latest.storage == instruction.outputs[i].storage)
        cells[&old] = instruction.fences_before;
    }
  }
  return cells;
}

/// The parameters that have copies come first.
void add_copy(Instruction& adam, std::size_t parameter, const Value& copy) {
  const auto operands = AdamOperands::among(adam.inputs.size());
  const std::size_t place = adam.outputs.size() - operands.outputs();
  for (std::size_t role = 0; role < AdamOperands::roles; ++role) {
    const auto [from, to] = std::pair(operands.at(role, parameter), operands.at(role, place));
    std::swap(adam.inputs[from], adam.inputs[to]);
    if (role != AdamOperands::gradient) std::swap(adam.outputs[from], adam.outputs[to]);
  }
  adam.outputs.push_back(copy);
}

/// Fails if the update has been fused, or the copy is still read after it.
bool leave_to_adam(std::vector<Instruction>& instructions, const Instruction& cast) {
  for (auto later = instructions.rbegin(); later != instructions.rend(); ++later) {
    if (is_among(cast.outputs[0], later->inputs)) break;
    const auto parameters = parameters_of(*later);
    const auto found = std::ranges::find(parameters, cast.inputs[0].storage, &Value::storage);
    if (found == parameters.end()) continue;
    add_copy(*later, static_cast<std::size_t>(found - parameters.begin()), cast.outputs[0]);
    return true;
  }
  return false;
}

}  // namespace

Graph set_weight_casts_aside(Graph graph) {
  auto cells = updated_once(graph);
  Substitution substitution;
  for (Instruction& step : std::exchange(graph.instructions, {})) {
    const auto cell = narrows_to_bf16(step) ? cells.find(step.inputs[0].storage.get()) : cells.end();
    const bool stays =
        cell == cells.end() || cell->second != step.fences_before || is_among(step.outputs[0], graph.results.values);
    if (!stays) {
      cells.erase(cell);
      Value& copy = step.outputs[0];
      const Value kept = graph.add_placeholder(copy.shape, copy.dtype, copy.backend, Source::kept);
      substitution.replace(std::exchange(copy, kept), kept);
    }
    (stays ? graph.instructions : graph.refreshes).push_back(std::move(step));
  }
  substitution.apply(graph);
  return graph;
}

Graph narrow_in_adam(Graph graph) {
  for (Instruction& cast : std::exchange(graph.refreshes, {})) {
    if (leave_to_adam(graph.instructions, cast)) {
      graph.refreshes.push_back(std::move(cast));
    } else {
      Placeholder::of(cast.outputs[0]).source = Source::computed;
      graph.instructions.insert(graph.instructions.begin(), std::move(cast));
    }
  }
  return graph;
}

}  // namespace kindling::detail
