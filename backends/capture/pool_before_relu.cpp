// The largest of some rectified numbers is the largest number, rectified. Only the cell that it is said to come from
// may differ, where it is 0. So the two ops can swap if that cell serves nothing but a gradient which is masked there.

#include <unordered_map>

#include "capture/passes.hpp"
#include "kindling/detail/dispatch.hpp"

namespace kindling::detail {
namespace {

class Rewriter {
 public:
  explicit Rewriter(Graph& graph)
      : graph_(graph), reads_(graph.read_counts()), readers_(reads_.size()), writers_(reads_.size()) {
    for (const Instruction& instruction : graph.instructions) {
      for (const Value& x : instruction.inputs) {
        if (x.storage) readers_[Placeholder::of(x).id] = &instruction;
      }
      for (const Value& y : instruction.outputs) writers_[Placeholder::of(y).id] = &instruction;
    }
  }

  std::vector<Instruction> rewritten() {
    for (const Instruction& instruction : graph_.instructions) {
      if (instruction.op.id == OpId::max_pool) try_swap(instruction);
    }
    std::vector<Instruction> all;
    for (const Instruction& instruction : graph_.instructions) {
      const auto found = replacements_.find(&instruction);
      if (found == replacements_.end()) {
        all.push_back(instruction);
      } else {
        all.insert(all.end(), found->second.begin(), found->second.end());
      }
    }
    return all;
  }

 private:
  static bool is_all_of(const Value& x, const Value& y) {
    return x.storage == y.storage && is_whole(x) && x.dtype == y.dtype;
  }

  /// The instruction whose whole first output `x` is, if it is this op.
  const Instruction* writer(const Value& x, OpId id) const {
    const Instruction* found = x.storage ? writers_[Placeholder::of(x).id] : nullptr;
    return found && found->op.id == id && is_all_of(x, found->outputs[0]) ? found : nullptr;
  }

  const Instruction* only_reader(const Value& x, OpId id) const {
    const Instruction* found = reads_[Placeholder::of(x).id] == 1 ? readers_[Placeholder::of(x).id] : nullptr;
    return found && found->op.id == id ? found : nullptr;
  }

  /// Whether this is `where(y <= 0, 0, gradient)`.
  bool masks(const Instruction& where, const Value& gradient, const Value& y) const {
    const Instruction* test = writer(where.inputs[0], OpId::le);
    return test && is_all_of(test->inputs[0], y) && is_number(test->inputs[1], 0) && is_number(where.inputs[1], 0) &&
           is_all_of(where.inputs[2], gradient) && where.inputs[0].shape == where.inputs[2].shape;
  }

  void try_swap(const Instruction& pool) {
    const Value& y = pool.inputs[0];
    const Value& pooled = pool.outputs[0];
    const Value& which = pool.outputs[1];
    const Instruction* relu = writer(y, OpId::relu);
    const auto& sliding = pool.op.get<attr::Sliding>();
    const bool may_be_all_padding = sliding.down.dilation > 1 || sliding.across.dilation > 1;
    if (!relu || !relu->inputs[0].is_contiguous() || may_be_all_padding) return;
    const auto fresh = [&](DType dtype) { return graph_.add_placeholder(pooled.shape, dtype, pooled.backend); };

    if (reads_[Placeholder::of(which).id] > 0) {
      const Instruction* spread = only_reader(which, OpId::max_pool_gradient);
      const Instruction* where = spread ? only_reader(spread->outputs[0], OpId::where) : nullptr;
      if (!where || !masks(*where, spread->outputs[0], y)) return;
      const Value is_off = fresh(DType::boolean);
      const Value masked = fresh(pooled.dtype);
      const Value& zero = where->inputs[1];
      const int fences = where->fences_before;
      replacements_[where] = {{OpId::le, {pooled, zero}, {is_off}, fences},
                              {OpId::where, {is_off, zero, spread->inputs[0]}, {masked}, fences},
                              {spread->op, {masked, which}, {with_layout(where->outputs[0], y)}, fences}};
    }
    const Value largest = fresh(pooled.dtype);
    replacements_[&pool] = {{pool.op, {with_layout(relu->inputs[0], y)}, {largest, which}, pool.fences_before},
                            {OpId::relu, {largest}, {pooled}, pool.fences_before}};
  }

  /// Contiguous `x` in the shape of `model`.
  static Value with_layout(Value x, const Value& model) {
    x.shape = model.shape;
    x.strides = model.strides;
    return x;
  }

  Graph& graph_;
  std::vector<int> reads_;
  std::vector<const Instruction*> readers_, writers_;  ///< by placeholder; the last reader
  std::unordered_map<const Instruction*, std::vector<Instruction>> replacements_;
};

}  // namespace

Graph pool_before_relu(Graph graph) {
  graph.instructions = Rewriter(graph).rewritten();
  return graph;
}

}  // namespace kindling::detail
