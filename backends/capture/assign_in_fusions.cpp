// An `assign` is a kernel of its own that copies a value into a cell. A generated kernel can store it there at once.

#include <algorithm>
#include <utility>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"

namespace kindling::detail {
namespace {

/// Whether each element of the cell is read only by the thread that would overwrite it.
bool reads_in_step(const Instruction& fused, const Value& cell) {
  const Fusion& fusion = *fused.fusion;
  const auto is_cell = [&](const Fusion::Source& source) { return fused.inputs[source.index].storage == cell.storage; };
  if (fusion.starts_with_product() && std::ranges::any_of(fusion.steps[0].sources, is_cell)) return false;
  return std::ranges::all_of(fused.inputs, [&](const Value& x) {
    return x.storage != cell.storage || (is_whole(x) && x.numel() == fusion.count);
  });
}

/// Fails unless `value` is one of the fusion's results for each element.
bool store_in_cell(Instruction& fused, const Value& value, const Value& cell) {
  if (!fused.fusion || !reads_in_step(fused, cell)) return false;
  Fusion fusion = *fused.fusion;
  const auto step = std::ranges::find_if(fusion.steps, [&](const Fusion::Step& other) {
    return other.output && fused.outputs[*other.output].storage == value.storage;
  });
  if (step->extent != Fusion::Extent::elements || !is_whole(fused.outputs[*step->output])) return false;
  step->writes_cell = fused.op.writes_state = true;
  Value& output = fused.outputs[*step->output];
  output.storage = cell.storage;
  output.backend = cell.backend;
  fused.fusion = std::make_shared<Fusion>(std::move(fusion));
  return true;
}

/// The write then happens earlier, so nothing that uses the cell or can fail may lie between.
bool leave_to_fusion(std::vector<Instruction>& instructions, const Value& value, const Value& cell) {
  for (auto earlier = instructions.rbegin(); earlier != instructions.rend(); ++earlier) {
    if (is_among(cell, earlier->outputs) || can_throw(earlier->op.id)) break;
    if (is_among(value, earlier->outputs)) return store_in_cell(*earlier, value, cell);
    if (is_among(cell, earlier->inputs)) break;
  }
  return false;
}

}  // namespace

Graph assign_in_fusions(Graph graph) {
  const std::vector<int> reads = graph.read_counts();
  const auto is_only_assigned = [&](const Value& value, const Value& cell) {
    return is_whole(value) && Placeholder::of(value).source == Placeholder::Source::computed &&
           reads[Placeholder::of(value).id] == 1 && value.dtype == cell.dtype && value.numel() == cell.numel();
  };
  for (Instruction& step : std::exchange(graph.instructions, {})) {
    const bool is_left = step.op.id == OpId::assign && is_only_assigned(step.inputs[1], step.outputs[0]) &&
                         leave_to_fusion(graph.instructions, step.inputs[1], step.outputs[0]);
    if (!is_left) graph.instructions.push_back(std::move(step));
  }
  return graph;
}

}  // namespace kindling::detail
