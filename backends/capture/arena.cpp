// The largest buffers are placed first, each in the lowest gap that is free throughout its life.

#include <algorithm>
#include <functional>
#include <optional>

#include "capture/passes.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

/// What cuBLAS likes, and a multiple of every cache line.
constexpr std::int64_t alignment = 256;

/// A kernel on less than this is all latency, and gains most from running beside others.
constexpr std::int64_t small_buffer = 64 << 10;
/// One on up to this still gains from running beside its nearest neighbours, as a weight gradient does.
constexpr std::int64_t medium_buffer = 512 << 10;
constexpr std::size_t overlapping_kernels = 4;

struct Life {
  StorageRef placeholder;
  std::vector<std::size_t> users = {};  ///< instructions, in order; the first writes it
  std::int64_t bytes = 0, offset = 0;
};

/// For each instruction, those whose results it needs, directly or not.
class Ancestry {
 public:
  Ancestry() = default;
  explicit Ancestry(const Graph& graph) : bits_(graph.instructions.size()) {
    std::vector<std::optional<std::size_t>> writers(graph.placeholder_count);
    for (std::size_t i = 0; i < bits_.size(); ++i) {
      bits_[i].resize(i / 64 + 1);
      for (const Value& input : graph.instructions[i].inputs) {
        const auto writer = input.storage ? writers[Placeholder::of(input).id] : std::nullopt;
        if (!writer) continue;
        std::ranges::transform(bits_[*writer], bits_[i], bits_[i].begin(), std::bit_or());
        bits_[i][*writer / 64] |= std::uint64_t{1} << (*writer % 64);
      }
      for (const Value& output : graph.instructions[i].outputs) writers[Placeholder::of(output).id] = i;
    }
  }

  /// Whether the later buffer's writer waits for all that use the earlier one anyway.
  bool orders(const Life& earlier, const Life& later) const {
    const std::vector<std::uint64_t>& bits = bits_[later.users[0]];
    return std::ranges::all_of(earlier.users,
                               [&](std::size_t user) { return ((bits[user / 64] >> (user % 64)) & 1U) != 0; });
  }

 private:
  std::vector<std::vector<std::uint64_t>> bits_;
};

std::vector<Life> lives_in(const Graph& graph) {
  std::vector<Life> lives(graph.placeholder_count);
  for (std::size_t i = 0; i < graph.instructions.size(); ++i) {
    for (const Value& output : graph.instructions[i].outputs) {
      const Placeholder& placeholder = Placeholder::of(output);
      if (placeholder.source != Placeholder::Source::computed) continue;
      const std::int64_t blocks = ceil_div(static_cast<std::int64_t>(placeholder.bytes), alignment);
      lives[placeholder.id] = {output.storage, {i}, checked_multiply("compile", blocks, alignment)};
    }
    for (const Value& input : graph.instructions[i].inputs) {
      if (input.storage) lives[Placeholder::of(input).id].users.push_back(i);
    }
  }
  for (const Value& result : graph.results.values) {
    if (result.storage) lives[Placeholder::of(result).id] = {};
  }
  std::erase_if(lives, [](const Life& life) { return !life.placeholder; });
  return lives;
}

}  // namespace

Arena lay_out_arena(const Graph& graph, bool kernels_overlap) {
  const Ancestry ancestry = kernels_overlap ? Ancestry(graph) : Ancestry();
  // A fence is the mark of a `checkpoint`, whose user would rather spend time than memory.
  const bool is_thrifty = std::ranges::any_of(graph.instructions, &Instruction::fences_before);
  const auto may_follow = [&](const Life& earlier, const Life& later) {
    if (earlier.users.back() >= later.users[0]) return false;
    const std::int64_t bytes = std::min(earlier.bytes, later.bytes);
    const bool is_long_done = is_thrifty || later.users[0] - earlier.users.back() > overlapping_kernels;
    return !kernels_overlap || bytes > (is_long_done ? small_buffer : medium_buffer) || ancestry.orders(earlier, later);
  };

  std::vector<Life> lives = lives_in(graph);
  std::ranges::sort(lives, {}, [](const Life& life) {
    return std::pair(-life.bytes, static_cast<const Placeholder&>(*life.placeholder).id);
  });
  Arena arena;
  std::vector<const Life*> by_offset;
  for (Life& life : lives) {
    for (const Life* other : by_offset) {
      if (may_follow(*other, life) || may_follow(life, *other)) continue;
      if (other->offset - life.offset >= life.bytes) break;
      life.offset = std::max(life.offset, other->offset + other->bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, life.offset, {}, &Life::offset), &life);
    arena.places.push_back({life.placeholder, static_cast<std::size_t>(life.offset)});
    arena.bytes = std::max<std::size_t>(
        arena.bytes, checked_add("compile", life.offset, static_cast<std::int64_t>(life.placeholder->bytes)));
  }
  return arena;
}

}  // namespace kindling::detail
