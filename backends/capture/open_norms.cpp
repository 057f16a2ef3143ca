// A norm's decomposition is all elementwise ops and means over rows, so it fuses into one kernel again, and takes the
// residual, the casts and the product before it along.

#include <unordered_map>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"
#include "kindling/ops.hpp"

namespace kindling::detail {
namespace {

/// While it lives, ops on the graph's placeholders are added to the graph.
class Splicer final : public Interceptor {
 public:
  Splicer(Graph& graph, int fences) : Interceptor(graph.recording), graph_(graph), fences_(fences) {}

  void record(const Op& op, Inputs inputs, Values& outputs) override {
    for (Value& y : outputs) y.storage = graph_.add_placeholder(y.shape, y.dtype, y.backend).storage;
    graph_.instructions.push_back({op, {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}, fences_});
  }

 private:
  Graph& graph_;
  int fences_;
};

bool is_fusable_norm(const Instruction& instruction) {
  if (instruction.op.id != OpId::normalize && instruction.op.id != OpId::normalize_gradient) return false;
  const std::int64_t length = instruction.inputs[0].shape[1];
  return length > 1 && length <= longest_fused_row;
}

/// Whether this adds up the weight's or the bias's partial sums, of [blocks, 2, n].
bool finishes(const Instruction& sum, const Value& partial) {
  const Value& x = sum.inputs[0];
  const std::int64_t n = partial.shape[2];
  return sum.op.get<attr::Reduction>().axes == 1 && x.shape == Shape{partial.shape[0], n} && x.strides[1] == 1 &&
         (x.shape[0] == 1 || x.strides[0] == 2 * n) && (x.offset == 0 || x.offset == n);
}

/// The gradient of the weight or the bias, as one sum over all the rows.
Value parameter_gradient(const Instruction& gradient, bool is_of_weight) {
  const auto wide = [&](int input) { return Tensor(gradient.inputs[input]).cast(gradient.outputs[1].dtype); };
  if (!is_of_weight) return wide(0).sum(0).raw();
  const Value x = wide(1).raw();
  const Op normalize{OpId::normalize, gradient.op.get<attr::Normalize>()};
  return (wide(0) * Tensor(info(normalize.id).decomposition(normalize, {&x, 1})[0])).sum(0).raw();
}

}  // namespace

Graph open_norms(Graph graph) {
  std::vector<Instruction> closed = std::exchange(graph.instructions, {});
  std::unordered_map<const Storage*, const Instruction*> gradients;  // by their partial sums
  Substitution substitution;
  for (Instruction& instruction : closed) {
    const auto gradient =
        instruction.op.id == OpId::sum ? gradients.find(instruction.inputs[0].storage.get()) : gradients.end();
    substitution.apply(instruction);
    if (is_fusable_norm(instruction)) {
      const Splicer splicer(graph, instruction.fences_before);
      for (Value& x : instruction.inputs) x.backend = instruction.outputs[0].backend;  // below every decorator
      const Values opened = info(instruction.op.id).decomposition(instruction.op, instruction.inputs);
      for (std::size_t i = 0; i < opened.size(); ++i) substitution.replace(instruction.outputs[i], opened[i]);
      if (opened.size() == 2) gradients[instruction.outputs[1].storage.get()] = &instruction;
    } else if (gradient != gradients.end() && finishes(instruction, gradient->second->outputs[1])) {
      const Splicer splicer(graph, instruction.fences_before);
      substitution.replace(instruction.outputs[0],
                           parameter_gradient(*gradient->second, instruction.inputs[0].offset == 0));
    } else {
      graph.instructions.push_back(std::move(instruction));
    }
  }
  substitution.apply(graph);
  return graph;
}

}  // namespace kindling::detail
