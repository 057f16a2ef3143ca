#include <algorithm>

#include "capture/passes.hpp"

namespace kindling::detail {
namespace {

bool changes_part(OpId id) { return id == OpId::slice_put || id == OpId::scatter || id == OpId::scatter_add; }

bool can_throw(OpId id) { return info(id).family == Family::fallible || id == OpId::custom; }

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
      return instruction.op.writes_state &&
             std::ranges::count(instruction.outputs, result.storage, &Value::storage) > 0;
    });
    const bool is_written = writer != graph.instructions.end();
    if (!is_written && Placeholder::of(result).source != Placeholder::Source::cell) continue;
    const Value copy = graph.add_placeholder(result.shape, result.dtype, result.backend);
    if (copy.numel() > 0)
      graph.instructions.insert(is_written ? writer + 1 : graph.instructions.begin(), {OpId::copy, {result}, {copy}});
    static_cast<Array&>(result) = copy;
  }
}

/// Gives a write the cell's placeholder if the cell holds its old value, and this is that value's only remaining read.
void overwrite_where_possible(Graph& graph) {
  std::vector<int> reads_left(graph.placeholder_count);
  graph.for_each_read([&](const Array& x) { ++reads_left[Placeholder::of(x).id]; });
  Substitution substitution;
  for (Instruction& instruction : graph.instructions) {
    for (std::size_t i = 0; instruction.op.writes_state && i < instruction.outputs.size(); ++i) {
      Array old = instruction.inputs[i];
      const bool is_last_read = reads_left[Placeholder::of(old).id] == 1;
      substitution.apply(old);
      if (!is_last_read || Placeholder::of(old).source != Placeholder::Source::cell) continue;
      substitution.replace(instruction.outputs[i], old);
      instruction.outputs[i].storage = old.storage;
    }
    for (const Value& input : instruction.inputs) {
      if (input.storage) --reads_left[Placeholder::of(input).id];
    }
  }
  substitution.apply(graph);
}

}  // namespace

Graph write_cells_in_place(Graph graph) {
  absorb_assignments(graph);
  copy_out_results(graph);
  overwrite_where_possible(graph);
  // What could not be written in place is written last, when every old value has been read.
  Op assign = OpId::assign;
  assign.writes_state = true;
  for (Graph::CellUse& use : graph.cells) {
    if (use.is_written() && use.initial.numel() > 0)
      graph.instructions.push_back({assign, {use.initial, use.latest}, {use.initial}});
    use.latest = use.initial;
  }
  return graph;
}

}  // namespace kindling::detail
