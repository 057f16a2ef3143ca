#include <algorithm>

#include "capture/passes.hpp"

namespace kindling::detail {
namespace {

bool changes_part(OpId id) { return id == OpId::slice_put || id == OpId::scatter || id == OpId::scatter_add; }

/// Turns `assign(old, put(old, …))` into a `put` that writes the cell itself, so that only the changed part is touched.
/// The write then happens earlier, so nothing that could fail may lie between the two.
void absorb_assignments(Graph& graph) {
  std::vector<Instruction> kept;
  std::unordered_map<const Storage*, std::size_t> open_puts;
  Substitution substitution;
  for (Instruction& instruction : graph.instructions) {
    substitution.apply(instruction);
    if (instruction.op.id == OpId::assign && is_whole(instruction.inputs[1])) {
      const auto open = open_puts.find(instruction.inputs[1].storage.get());
      Instruction* put = open == open_puts.end() ? nullptr : &kept[open->second];
      if (put && put->inputs[0].storage == instruction.inputs[0].storage && is_whole(put->inputs[0])) {
        put->op.writes_state = true;
        substitution.replace(instruction.outputs[0], put->outputs[0]);
        continue;
      }
    }
    if (can_throw(instruction.op.id)) open_puts.clear();
    if (changes_part(instruction.op.id)) open_puts[instruction.outputs[0].storage.get()] = kept.size();
    kept.push_back(std::move(instruction));
  }
  graph.instructions = std::move(kept);
  substitution.apply(graph);
}

/// A result must outlast later writes, so one that is a cell's value is copied out as soon as that value exists.
void copy_out_results(Graph& graph) {
  for (Value& result : graph.results.values) {
    if (!result.storage) continue;
    const auto writer = std::ranges::find_if(graph.instructions, [&](const Instruction& instruction) {
      return instruction.op.writes_state && is_among(result, instruction.outputs);
    });
    const bool is_written = writer != graph.instructions.end();
    if (!is_written && Placeholder::of(result).source != Placeholder::Source::cell) continue;
    const Value copy = graph.add_placeholder(result.shape, result.dtype, result.backend);
    if (copy.numel() > 0)
      graph.instructions.insert(is_written ? writer + 1 : graph.instructions.begin(), {OpId::copy, {result}, {copy}});
    static_cast<Array&>(result) = copy;
  }
}

/// Gives each write the cell's placeholder. An old value that is still to be read is copied aside first. The write
/// cannot wait instead, since it must have happened if a later op fails.
void overwrite(Graph& graph) {
  std::vector<int> reads_left = graph.read_counts();
  std::vector<Instruction> kept;
  Substitution substitution;
  for (Instruction& instruction : graph.instructions) {
    const std::vector<Value> inputs = instruction.inputs;
    for (std::size_t i = 0; instruction.op.writes_state && i < instruction.outputs.size(); ++i) {
      Value in_cell = inputs[i];
      if (in_cell.numel() == 0) continue;
      substitution.apply(in_cell);
      if (reads_left[Placeholder::of(inputs[i]).id] > 1) {
        const Value aside = graph.add_placeholder(in_cell.shape, in_cell.dtype, in_cell.backend);
        kept.push_back({OpId::copy, {in_cell}, {aside}});
        substitution.replace(inputs[i], aside);
      }
      substitution.replace(instruction.outputs[i], in_cell);
      instruction.outputs[i].storage = in_cell.storage;
    }
    substitution.apply(instruction);
    for (std::size_t i = 0; instruction.op.writes_state && i < instruction.outputs.size(); ++i)
      instruction.inputs[i].storage = instruction.outputs[i].storage;
    for (const Value& input : inputs) {
      if (input.storage) --reads_left[Placeholder::of(input).id];
    }
    kept.push_back(std::move(instruction));
  }
  graph.instructions = std::move(kept);
  for (Graph::CellUse& use : graph.cells) use.latest = use.initial;
}

}  // namespace

Graph write_cells_in_place(Graph graph) {
  absorb_assignments(graph);
  copy_out_results(graph);
  overwrite(graph);
  return graph;
}

}  // namespace kindling::detail
