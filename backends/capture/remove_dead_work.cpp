#include <algorithm>

#include "capture/passes.hpp"

namespace kindling::detail {

Graph remove_dead_work(Graph graph) {
  std::vector<bool> needed(graph.placeholder_count);
  const auto need = [&](const Array& x) {
    if (x.storage && x.numel() > 0) needed[Placeholder::of(x).id] = true;
  };
  std::ranges::for_each(graph.results.values, need);
  for (const Graph::CellUse& use : graph.cells) need(use.latest);

  std::vector<Instruction> kept;
  for (auto instruction = graph.instructions.rbegin(); instruction != graph.instructions.rend(); ++instruction) {
    const bool can_fail = info(instruction->op.id).family == Family::fallible && instruction->inputs[0].numel() > 0;
    if (can_fail ||
        std::ranges::any_of(instruction->outputs, [&](const Value& x) { return needed[Placeholder::of(x).id]; })) {
      std::ranges::for_each(instruction->inputs, need);
      kept.push_back(std::move(*instruction));
    }
  }
  std::ranges::reverse(kept);
  graph.instructions = std::move(kept);
  return graph;
}

}  // namespace kindling::detail
