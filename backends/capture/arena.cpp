// The largest buffers are placed first, each in the lowest gap that is free throughout its life.

#include <algorithm>

#include "capture/passes.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

/// What cuBLAS likes, and a multiple of every cache line.
constexpr std::int64_t alignment = 256;

struct Life {
  StorageRef placeholder;
  std::size_t first = 0, last = 0;  ///< instructions
  std::int64_t bytes = 0, offset = 0;
};

std::vector<Life> lives_in(const Graph& graph) {
  std::vector<Life> lives(graph.placeholder_count);
  for (std::size_t i = 0; i < graph.instructions.size(); ++i) {
    for (const Value& output : graph.instructions[i].outputs) {
      const Placeholder& placeholder = Placeholder::of(output);
      if (placeholder.source != Placeholder::Source::computed) continue;
      const std::int64_t blocks = ceil_div(static_cast<std::int64_t>(placeholder.bytes), alignment);
      lives[placeholder.id] = {output.storage, i, i, checked_multiply("compile", blocks, alignment)};
    }
    for (const Value& input : graph.instructions[i].inputs) {
      if (input.storage) lives[Placeholder::of(input).id].last = i;
    }
  }
  for (const Value& result : graph.results.values) {
    if (result.storage) lives[Placeholder::of(result).id] = {};
  }
  std::erase_if(lives, [](const Life& life) { return !life.placeholder; });
  return lives;
}

}  // namespace

Arena lay_out_arena(const Graph& graph) {
  std::vector<Life> lives = lives_in(graph);
  std::ranges::stable_sort(lives, std::greater(), &Life::bytes);
  Arena arena;
  std::vector<const Life*> by_offset;
  for (Life& life : lives) {
    for (const Life* other : by_offset) {
      if (other->last < life.first || life.last < other->first) continue;
      if (other->offset - life.offset >= life.bytes) break;
      life.offset = std::max(life.offset, other->offset + other->bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, life.offset, {}, &Life::offset), &life);
    arena.places.push_back({life.placeholder, static_cast<std::size_t>(life.offset)});
    arena.bytes = std::max<std::size_t>(arena.bytes, checked_add("compile", life.offset, life.bytes));
  }
  return arena;
}

}  // namespace kindling::detail
