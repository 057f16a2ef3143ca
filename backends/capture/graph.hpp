#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "capture/schedule.hpp"
#include "kindling/detail/cell.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/detail/packing.hpp"
#include "kindling/detail/stream.hpp"

namespace kindling::detail {

/// A buffer that does not exist yet. Each is written once, so it also names a value. One that is `kept` holds what the
/// plan's previous run left in it.
class Placeholder final : public Storage {
 public:
  enum class Source : std::uint8_t { argument, constant, position, cell, computed, kept };

  /// The placeholder under a value that is not a scalar.
  static Placeholder& of(const Array& x) { return static_cast<Placeholder&>(*x.storage); }

  Source source = Source::computed;
  /// Its place in the graph's list for that source.
  std::size_t index = 0;
  /// Counts the graph's placeholders in order of creation.
  std::size_t id = 0;
};

/// All that one run of a function did. Passes take a graph and return a better one.
struct Graph {
  struct Constant {
    StorageRef placeholder;
    Array value;  ///< the whole of the captured storage, as bytes
  };
  struct CellUse {
    CellRef cell;
    Array initial;
    Array latest;
    int revision = 0;

    bool is_written() const { return latest.storage != initial.storage; }
  };
  struct StreamUse {
    std::shared_ptr<Stream> stream;
    Array position;  ///< u64 [2]: the seed and the counter at the start of the call
    std::uint64_t blocks = 0;
  };
  struct Guard {
    FlagRef flag;
    int before, after;
  };

  /// A new placeholder with a dense layout.
  Value add_placeholder(const Shape& shape, DType dtype, Backend* backend,
                        Placeholder::Source source = Placeholder::Source::computed, std::size_t index = 0);

  /// Calls `f` on every value that reads a placeholder.
  template <class F>
  void for_each_read(F f) {
    for (Instruction& instruction : instructions) {
      for (Value& input : instruction.inputs) {
        if (!input.is_scalar) f(input);
      }
    }
    for (Value& result : results.values) {
      if (result.storage) f(result);
    }
    for (CellUse& use : cells) f(use.latest);
  }

  /// How many values read each placeholder, by id.
  std::vector<int> read_counts() {
    std::vector<int> counts(placeholder_count);
    for_each_read([&](const Array& x) { ++counts[Placeholder::of(x).id]; });
    return counts;
  }

  std::uint64_t recording = 0;
  std::size_t placeholder_count = 0;
  std::vector<Instruction> instructions;
  /// These make the `kept` placeholders from cells, whenever something else has written one since the last run.
  std::vector<Instruction> refreshes;
  std::vector<Value> arguments;
  std::vector<Constant> constants;
  std::vector<CellUse> cells;
  std::vector<StreamUse> streams;
  std::vector<Guard> guards;
  /// The serials of the nodes that its backward passes could come to.
  std::unordered_set<std::uint64_t> reached;
  Packed results;
};

/// Placeholders that a pass has found to be equal to others.
class Substitution {
 public:
  void replace(const Array& x, const Array& by) { replacements_[Placeholder::of(x).id] = by.storage; }
  void apply(Array& x) const {
    if (!x.storage) return;
    if (const auto found = replacements_.find(Placeholder::of(x).id); found != replacements_.end())
      x.storage = found->second;
  }
  void apply(Instruction& instruction) const {
    for (Value& input : instruction.inputs) apply(input);
  }
  void apply(Graph& graph) const {
    graph.for_each_read([this](Array& x) { apply(x); });
  }

 private:
  std::unordered_map<std::size_t, StorageRef> replacements_;
};

/// Whether `x` is the whole of its placeholder, in order.
inline bool is_whole(const Array& x) {
  return x.storage && x.offset == 0 && x.is_contiguous() && x.bytes() == x.storage->bytes;
}

/// Whether any of the values lies in the same placeholder as `x`.
inline bool is_among(const Array& x, Inputs values) {
  return std::ranges::count(values, x.storage, &Value::storage) > 0;
}

/// Whether a run may stop at this op.
bool can_throw(OpId id);

/// Whether `x` is a scalar of this value.
bool is_number(const Array& x, double number);

/// Whether two values are the same scalar, or the same view of placeholders with the same id.
bool same_value(const Array& a, const Array& b);

/// "%3 f32[32, 64] = add(%1, 0.5)".
std::string to_string(const Instruction& instruction);

}  // namespace kindling::detail
