// Queries, keys and values are mostly split from one product, so their gradients are joined again at once.

#include <optional>
#include <unordered_map>

#include "capture/passes.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

/// The output of an instruction that can write any layout whose last axis is contiguous.
struct Writer {
  const Instruction* instruction;
  Value* output;
};

using Writers = std::unordered_map<const Storage*, Writer>;

/// Points the outputs that `cat` joins at their places in its result, if one instruction writes them all.
bool redirect_parts(const Instruction& cat, const Writers& writers) {
  const Value& whole = cat.outputs[0];
  const int axis = cat.op.get<attr::Along>().axis;
  std::vector<std::pair<Writer, Layout>> places;
  for (std::int64_t start = 0; const Value& part : cat.inputs) {
    const auto found = writers.find(part.storage.get());
    if (found == writers.end() || !is_whole(part) || part.dtype != found->second.output->dtype) return false;
    const Writer& writer = found->second;
    const Layout slice = slice_layout(whole, region_along(whole.shape, axis, start, part.shape[axis]));
    const std::optional<Layout> place = reshape_layout(slice, writer.output->shape);
    if (!place || place->strides[-1] != 1) return false;
    if (!places.empty() && places[0].first.instruction != writer.instruction) return false;
    places.emplace_back(writer, *place);
    start += part.shape[axis];
  }
  for (const auto& [writer, place] : places) {
    static_cast<Layout&>(*writer.output) = place;
    writer.output->storage = whole.storage;
  }
  return true;
}

}  // namespace

Graph write_parts_in_place(Graph graph) {
  const std::vector<int> reads = graph.read_counts();
  Writers writers;
  std::vector<bool> is_needless;
  for (Instruction& instruction : graph.instructions) {
    is_needless.push_back(instruction.op.id == OpId::cat && redirect_parts(instruction, writers));
    if (instruction.op.id != OpId::attention_gradient) continue;
    for (Value& y : instruction.outputs) {
      if (reads[Placeholder::of(y).id] == 1) writers[y.storage.get()] = {&instruction, &y};
    }
  }
  std::vector<Instruction> all = std::exchange(graph.instructions, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!is_needless[i]) graph.instructions.push_back(std::move(all[i]));
  }
  return graph;
}

}  // namespace kindling::detail
