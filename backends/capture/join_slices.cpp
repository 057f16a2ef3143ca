// The gradient of a slice is that slice put into zeros, and the gradient of a split is the sum of those.

#include <algorithm>
#include <unordered_map>

#include "capture/passes.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

/// A tensor that is zero but for some stretches of one axis.
struct Patchwork {
  struct Patch {
    std::int64_t start;
    Value values;
  };

  /// Whether the patches cover the axis exactly once.
  bool is_complete() {
    std::ranges::sort(patches, {}, &Patch::start);
    std::int64_t end = 0;
    for (const auto& [start, values] : patches) {
      if (start != std::exchange(end, start + values.shape[axis])) return false;
    }
    return end == shape[axis];
  }

  Shape shape;
  int axis = -1;  ///< none while there are no patches
  std::vector<Patch> patches = {};
};

}  // namespace

Graph join_slices(Graph graph) {
  std::unordered_map<const Storage*, Patchwork> known;
  const auto patchwork_of = [&](const Value& x, const Shape& shape) -> const Patchwork* {
    const auto found = known.find(x.storage.get());
    if (found == known.end() || x.shape != shape) return nullptr;
    const Patchwork& all = found->second;
    return all.axis < 0 || (is_whole(x) && all.shape == shape && all.patches[0].values.dtype == x.dtype) ? &all
                                                                                                         : nullptr;
  };

  for (Instruction& instruction : graph.instructions) {
    const std::vector<Value>& inputs = instruction.inputs;
    if (instruction.outputs.empty() || kind_of(instruction.outputs[0].dtype) != Kind::floating) continue;
    const Value& output = instruction.outputs[0];
    const Shape& shape = output.shape;
    if (instruction.op.id == OpId::full && reinterpret_bits<std::uint64_t>(std::to_array(inputs[0].immediate)) == 0) {
      known[output.storage.get()] = {shape};
    } else if (instruction.op.id == OpId::slice_put) {
      const Patchwork* base = patchwork_of(inputs[0], shape);
      const auto& region = instruction.op.get<attr::Region>();
      for (int axis = 0; base && base->axis < 0 && axis < shape.size(); ++axis) {
        if (region.shape[axis] == shape[axis] ||
            region != region_along(shape, axis, region.start[axis], region.shape[axis]))
          continue;
        known[output.storage.get()] = {shape, axis, {{region.start[axis], inputs[1]}}};
      }
    } else if (instruction.op.id == OpId::add) {
      const Patchwork* a = patchwork_of(inputs[0], shape);
      const Patchwork* b = patchwork_of(inputs[1], shape);
      if (!a || !b || a->axis < 0 || a->axis != b->axis) continue;
      Patchwork sum = *a;
      sum.patches.insert(sum.patches.end(), b->patches.begin(), b->patches.end());
      if (!sum.is_complete()) {
        known[output.storage.get()] = std::move(sum);
        continue;
      }
      instruction.op = {OpId::cat, attr::Along{sum.axis}};
      instruction.inputs.clear();
      for (const Patchwork::Patch& patch : sum.patches) instruction.inputs.push_back(patch.values);
    }
  }
  return graph;
}

}  // namespace kindling::detail
