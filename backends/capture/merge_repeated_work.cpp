#include <algorithm>
#include <array>

#include "capture/passes.hpp"

namespace kindling::detail {
namespace {

std::size_t hash_of(const Instruction& instruction) {
  auto hash = static_cast<std::size_t>(instruction.op.id);
  const auto mix = [&hash](std::size_t part) { hash = hash * 0x9E3779B1U + part; };
  for (const Value& input : instruction.inputs) {
    mix(input.is_scalar ? reinterpret_bits<std::uint64_t>(std::to_array(input.immediate)) : Placeholder::of(input).id);
    mix(static_cast<std::size_t>(input.offset));
  }
  return hash;
}

bool same_work(const Instruction& a, const Instruction& b) {
  const auto same_layout = [](const Layout& x, const Layout& y) { return x == y; };
  return a.op == b.op && a.fences_before == b.fences_before && std::ranges::equal(a.inputs, b.inputs, same_value) &&
         std::ranges::equal(a.outputs, b.outputs, same_layout);
}

}  // namespace

Graph merge_repeated_work(Graph graph) {
  std::vector<Instruction> kept;
  std::unordered_multimap<std::size_t, std::size_t> by_hash;
  Substitution substitution;
  for (Instruction& instruction : graph.instructions) {
    substitution.apply(instruction);
    const std::size_t hash = hash_of(instruction);
    const auto [first, last] = by_hash.equal_range(hash);
    const auto twin =
        std::find_if(first, last, [&](const auto& entry) { return same_work(kept[entry.second], instruction); });
    if (twin != last) {
      for (std::size_t i = 0; i < instruction.outputs.size(); ++i)
        substitution.replace(instruction.outputs[i], kept[twin->second].outputs[i]);
      continue;
    }
    if (!instruction.op.writes_state) by_hash.emplace(hash, kept.size());
    kept.push_back(std::move(instruction));
  }
  graph.instructions = std::move(kept);
  substitution.apply(graph);
  return graph;
}

}  // namespace kindling::detail
