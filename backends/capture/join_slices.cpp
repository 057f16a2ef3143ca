// The gradient of a slice is that slice put into zeros, and the gradient of a split is the sum of those.
// A `cat` gives the same, except that it keeps a -0 which the sum would turn into 0.

#include <algorithm>
#include <unordered_map>

#include "capture/passes.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

/// A tensor that is zero but for some stretches of one axis: one patch, or the sum of two patchworks.
struct Patchwork {
  Shape shape;
  int axis = -1;  ///< none while there are no patches
  DType dtype = DType::f32;
  std::int64_t length = 0;  ///< of all the patches together
  std::int64_t start = 0;
  const Value* patch = nullptr;
  const Patchwork* terms[2] = {};
};

/// The patches in order, if they cover the axis exactly once. Otherwise none.
std::vector<Value> tiling_of(const Patchwork& whole) {
  if (whole.length != whole.shape[whole.axis]) return {};
  std::vector<const Patchwork*> patches;
  for (std::vector pending{&whole}; !pending.empty();) {
    const Patchwork* next = pending.back();
    pending.pop_back();
    if (next->patch) {
      patches.push_back(next);
    } else {
      pending.insert(pending.end(), std::begin(next->terms), std::end(next->terms));
    }
  }
  std::ranges::sort(patches, {}, &Patchwork::start);
  std::vector<Value> parts;
  for (std::int64_t end = 0; const Patchwork* next : patches) {
    if (next->start != std::exchange(end, end + next->length)) return {};
    parts.push_back(*next->patch);
  }
  return parts;
}

}  // namespace

Graph join_slices(Graph graph) {
  std::unordered_map<const Storage*, Patchwork> known;
  const auto patchwork_of = [&](const Value& x, const Shape& shape) -> const Patchwork* {
    const auto found = known.find(x.storage.get());
    if (found == known.end() || x.shape != shape) return nullptr;
    const Patchwork& all = found->second;
    return all.axis < 0 || (is_whole(x) && all.shape == shape && all.dtype == x.dtype) ? &all : nullptr;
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
        if (region.shape[axis] == 0 || region.shape[axis] == shape[axis] ||
            region != region_along(shape, axis, region.start[axis], region.shape[axis]))
          continue;
        known[output.storage.get()] = {shape, axis, output.dtype, region.shape[axis], region.start[axis], &inputs[1]};
      }
    } else if (instruction.op.id == OpId::add) {
      const Patchwork* a = patchwork_of(inputs[0], shape);
      const Patchwork* b = patchwork_of(inputs[1], shape);
      if (!a || !b || a->axis < 0 || a->axis != b->axis || a->length + b->length > shape[a->axis]) continue;
      const Patchwork sum{
          .shape = shape, .axis = a->axis, .dtype = a->dtype, .length = a->length + b->length, .terms = {a, b}};
      std::vector<Value> parts = tiling_of(sum);
      if (parts.empty()) {
        known[output.storage.get()] = sum;
        continue;
      }
      instruction.op = {OpId::cat, attr::Along{sum.axis}};
      instruction.inputs = std::move(parts);
    }
  }
  return graph;
}

}  // namespace kindling::detail
