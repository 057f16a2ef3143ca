#include <algorithm>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail {
namespace {

constexpr std::size_t most_parts = 16;

bool has_equal_parts(const Instruction& cat) {
  const auto is_like_first = [&](const Value& part) { return part.shape == cat.inputs[0].shape; };
  return cat.inputs.size() <= most_parts && cat.outputs[0].numel() > 0 &&
         std::ranges::all_of(cat.inputs, is_like_first);
}

Instruction as_copies(const Instruction& cat) {
  const Value& whole = cat.outputs[0];
  const int axis = cat.op.get<attr::Along>().axis;
  const std::int64_t size = cat.inputs[0].shape[axis];
  Instruction copies{OpId::copy, cat.inputs, {}, cat.fences_before};
  Fusion fusion{cat.inputs[0].numel()};
  for (std::size_t i = 0; i < cat.inputs.size(); ++i) {
    const attr::Region region = region_along(whole.shape, axis, static_cast<std::int64_t>(i) * size, size);
    static_cast<Layout&>(copies.outputs.emplace_back(whole)) = slice_layout(whole, region);
    fusion.steps.push_back({OpId::copy, Fusion::Extent::elements, whole.dtype, whole.dtype, {{false, i}}, i});
  }
  copies.fusion = std::make_shared<Fusion>(std::move(fusion));
  return copies;
}

}  // namespace

Graph fuse_cats(Graph graph) {
  for (Instruction& instruction : graph.instructions) {
    if (instruction.op.id == OpId::cat && has_equal_parts(instruction)) instruction = as_copies(instruction);
  }
  return graph;
}

}  // namespace kindling::detail
