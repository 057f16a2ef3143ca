// A norm's gradient needs the normalised rows. Storing them costs a pass over memory, while computing them again from
// the input and a few numbers for each row costs next to nothing. At worst the input is stored in their place.

#include <algorithm>
#include <optional>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"

namespace kindling::detail {
namespace {

/// Less than this stays in the cache anyway.
constexpr std::size_t fewest_bytes = std::size_t{2} << 20;
constexpr std::int64_t fewest_in_a_row = 16;
constexpr int longest_chain = 4;

bool is_cheap(const Instruction& instruction) {
  if (instruction.op.id != OpId::sub && instruction.op.id != OpId::mul) return false;
  const Value& x = instruction.inputs[0];
  const Value& y = instruction.outputs[0];
  return y.bytes() >= fewest_bytes && is_whole(x) && x.shape == y.shape &&
         instruction.inputs[1].numel() * fewest_in_a_row <= y.numel();
}

bool can_fuse(const Instruction& instruction) {
  return info(instruction.op.id).family == Family::elementwise || is_sum(instruction.op.id);
}

/// By placeholder, the reads that need it in memory whatever is fused.
std::vector<int> unfused_reads(Graph& graph) {
  std::vector<int> reads = graph.read_counts();
  for (const Instruction& instruction : graph.instructions) {
    for (const Value& x : instruction.inputs) {
      if (x.storage && can_fuse(instruction)) --reads[Placeholder::of(x).id];
    }
  }
  return reads;
}

class Repeater {
 public:
  explicit Repeater(Graph& graph) : graph_(graph), cheap_(graph.placeholder_count) {}

  void rewrite() {
    const std::vector<int> unfused = unfused_reads(graph_);
    for (Instruction& instruction : std::exchange(graph_.instructions, {})) {
      if (is_cheap(instruction)) {
        const Value& y = instruction.outputs[0];
        const std::size_t id = Placeholder::of(y).id;
        if (unfused[id] == 0 && !is_long_chain(instruction)) cheap_[id] = {instruction, y.storage, stretch_};
      }
      if (!can_fuse(instruction)) ++stretch_;
      add(std::move(instruction));
    }
  }

 private:
  /// A value that only fusable ops read.
  struct Cheap {
    Instruction writer;
    StorageRef latest;
    std::size_t stretch;  ///< in which that was computed
  };

  bool is_long_chain(const Instruction& last) const {
    const Instruction* link = &last;
    for (int length = 0; length < longest_chain; ++length) {
      const std::optional<Cheap>& before = cheap_[Placeholder::of(link->inputs[0]).id];
      if (!before) return false;
      link = &before->writer;
    }
    return true;
  }

  void add(Instruction instruction) {
    for (Value& x : instruction.inputs) {
      if (!x.storage) continue;
      std::optional<Cheap>& cheap = cheap_[Placeholder::of(x).id];
      if (!cheap) continue;
      if (std::exchange(cheap->stretch, stretch_) != stretch_) {
        Instruction again = cheap->writer;
        Value& y = again.outputs[0];
        cheap->latest = y.storage = graph_.add_placeholder(y.shape, y.dtype, y.backend).storage;
        again.fences_before = instruction.fences_before;
        add(std::move(again));
      }
      x.storage = cheap->latest;
    }
    graph_.instructions.push_back(std::move(instruction));
  }

  Graph& graph_;
  std::vector<std::optional<Cheap>> cheap_;  ///< by placeholder
  std::size_t stretch_ = 0;                  ///< of fusable instructions
};

}  // namespace

Graph repeat_cheap_work(Graph graph) {
  Repeater(graph).rewrite();
  return graph;
}

}  // namespace kindling::detail
