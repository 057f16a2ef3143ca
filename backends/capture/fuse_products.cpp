// A product moves down to the fusion that reads it first, so its result need not pass through memory, and a bias
// becomes an `add` like any other.

#include <algorithm>
#include <optional>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"

namespace kindling::detail {
namespace {

using Extent = Fusion::Extent;

/// Past these, cuBLASLt's staged kernels gain more than fusing does.
constexpr double most_multiply_adds = 1 << 27;
constexpr std::int64_t most_depth = 4096;
/// A block that holds whole rows loads all of the right operand. Past this, a second kernel takes less time.
constexpr std::int64_t most_weights_for_rows = 24 << 10;

bool is_small_product(const Instruction& instruction) {
  if (instruction.op.id != OpId::matmul && instruction.op.id != OpId::linear) return false;
  const Value& y = instruction.outputs[0];
  const std::int64_t depth = instruction.inputs[0].shape[-1];
  if (y.dtype != DType::f32 || y.rank() != 2 || y.numel() == 0 || depth == 0 || depth > most_depth) return false;
  const auto padded = [](std::int64_t size) { return static_cast<double>(std::max<std::int64_t>(size, 16)); };
  return padded(y.shape[0]) * padded(y.shape[1]) * padded(depth) <= most_multiply_adds;
}

/// A fusion that does what `product` does.
Instruction as_fusion(const Instruction& product) {
  const Value& y = product.outputs[0];
  Instruction fused{OpId::copy, product.inputs, {y}, product.fences_before};
  Fusion fusion{y.numel(), y.shape[1]};
  fusion.steps.push_back({OpId::matmul, Extent::elements, y.dtype, y.dtype, {{false, 0}, {false, 1}}});
  if (Value& weight = fused.inputs[1]; product.op.id == OpId::linear) {
    std::swap(weight.shape[0], weight.shape[1]);
    std::swap(weight.strides[0], weight.strides[1]);
  }
  if (fused.inputs.size() == 3) {
    Value& bias = fused.inputs[2];
    static_cast<Layout&>(bias) = {y.shape, {0, bias.strides[0]}, bias.dtype, bias.offset};
    fusion.steps.push_back({OpId::add, Extent::elements, y.dtype, y.dtype, {{true, 0}, {false, 2}}});
  }
  fusion.steps.back().output = 0;
  fused.fusion = std::make_shared<Fusion>(std::move(fusion));
  return fused;
}

bool can_follow(const Instruction& product, const Instruction& reader) {
  const Value& y = product.outputs[0];
  const Fusion* fusion = reader.fusion.get();
  if (!fusion || fusion->starts_with_product() || reader.fences_before != product.fences_before) return false;
  if (fusion->count != y.numel() || (fusion->length != 1 && fusion->length != y.shape[1])) return false;
  const bool are_rows_cheap = y.shape[1] <= longest_product_row && product.inputs[1].numel() <= most_weights_for_rows;
  if (fusion->has(Extent::rows) && !are_rows_cheap) return false;
  return std::ranges::all_of(
      reader.inputs, [&](const Value& x) { return x.storage != y.storage || (is_whole(x) && x.dtype == y.dtype); });
}

/// One fusion for both. The product's result is stored only if it is `needed_elsewhere`.
Instruction joined(Instruction product, const Instruction& reader, bool is_needed_elsewhere) {
  const StorageRef result = product.outputs[0].storage;
  Fusion fusion = *product.fusion;
  const std::size_t own_steps = fusion.steps.size();
  if (!is_needed_elsewhere) {
    product.outputs.clear();
    fusion.steps.back().output.reset();
  }
  std::vector<Fusion::Source> inputs;
  for (const Value& x : reader.inputs) {
    inputs.push_back({x.storage == result, x.storage == result ? own_steps - 1 : product.inputs.size()});
    if (x.storage != result) product.inputs.push_back(x);
  }
  for (Fusion::Step step : reader.fusion->steps) {
    for (Fusion::Source& source : step.sources)
      source = source.is_step ? Fusion::Source{true, own_steps + source.index} : inputs[source.index];
    if (step.output) *step.output += product.outputs.size();
    fusion.steps.push_back(std::move(step));
  }
  product.outputs.insert(product.outputs.end(), reader.outputs.begin(), reader.outputs.end());
  product.fusion = std::make_shared<Fusion>(std::move(fusion));
  return product;
}

}  // namespace

Graph fuse_products(Graph graph) {
  std::vector<Instruction>& all = graph.instructions;
  const std::vector<int> reads = graph.read_counts();

  // Backwards, so that of two products with one reader, it takes the one that is ready later.
  for (std::size_t i = all.size(); i-- > 0;) {
    if (!is_small_product(all[i])) continue;
    all[i] = as_fusion(all[i]);
    const Value y = all[i].outputs[0];
    const auto reads_of = [&](const Instruction& other) {
      return std::ranges::count(other.inputs, y.storage, &Value::storage);
    };
    const auto product = all.begin() + static_cast<std::ptrdiff_t>(i);
    const auto reader = std::find_if(product, all.end(), reads_of);
    if (reader == all.end() || !can_follow(*product, *reader)) continue;
    *reader = joined(*product, *reader, reads[Placeholder::of(y).id] > reads_of(*reader));
    all.erase(product);
  }
  return graph;
}

}  // namespace kindling::detail
