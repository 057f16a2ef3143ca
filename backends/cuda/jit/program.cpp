#include "cuda/jit/program.hpp"

#include <algorithm>
#include <optional>

#include "capture/fusion.hpp"
#include "cuda/jit/source.hpp"
#include "cuda/optimizer.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail::cuda {
namespace {

using Extent = Fusion::Extent;

constexpr std::size_t most_ops_in_a_name = 4;
/// Scratch memory is used again after so many steps, when waiting for its last reader costs nothing.
constexpr std::size_t steps_of_rest = 6;

/// Makes the sums of this extent write their `parts` to new buffers, and returns the instruction that adds those up.
std::optional<Instruction> split_sums(Instruction& instruction, Extent extent, std::int64_t parts,
                                      Program::Allocate allocate) {
  Fusion fusion = *instruction.fusion;
  const std::int64_t length = extent == Extent::total ? 1 : fusion.length;
  Fusion rest{parts * length, length};
  Instruction finish{OpId::copy, {}, {}};
  for (Fusion::Step& step : fusion.steps) {
    if (step.extent != extent || !step.output || parts == 1) continue;
    Value partial;
    static_cast<Layout&>(partial) =
        Layout::dense({parts, length}, kind_of(step.result) == Kind::floating ? DType::f64 : DType::u64);
    partial.storage = allocate(partial.bytes());
    const std::size_t number = rest.steps.size();
    rest.steps.push_back({step.id, Extent::columns, partial.dtype, step.result, {{false, number}}, number});
    finish.inputs.push_back(partial);
    finish.outputs.push_back(std::exchange(instruction.outputs[*step.output], partial));
    step.id = OpId::sum;
    step.result = partial.dtype;
  }
  if (rest.steps.empty()) return std::nullopt;
  instruction.fusion = std::make_shared<Fusion>(std::move(fusion));
  finish.fusion = std::make_shared<Fusion>(std::move(rest));
  return finish;
}

}  // namespace

Program::Program(std::span<const Instruction> instructions, int multiprocessors, Allocate allocate) {
  for (const Instruction& instruction : instructions) {
    if (instruction.fusion) {
      add_fused(instruction, multiprocessors, allocate);
    } else if (!instruction.stages.empty()) {
      add_optimizer(instruction, multiprocessors);
    } else {
      steps.push_back({instruction});
    }
  }
}

std::string Program::source_of(std::span<const Kernel> some) {
  std::string source =
      "#include \"cuda/jit/adam.cuh\"\n#include \"cuda/jit/product.cuh\"\n#include \"cuda/optimizer.cuh\"\n"
      "using namespace kindling;\nusing namespace kindling::jit;\n";
  for (const Kernel& kernel : some) source += kernel.source;
  return source;
}

void Program::add_fused(Instruction instruction, int multiprocessors, Allocate allocate) {
  const Tiling tiling = tiling_for(instruction, multiprocessors);
  const auto memory = [&](std::size_t bytes) { return scratch(bytes, allocate); };
  const std::optional<Instruction> finishes[] = {split_sums(instruction, Extent::columns, tiling.bands(), memory),
                                                 split_sums(instruction, Extent::total, tiling.blocks(), memory)};
  add_kernel(std::move(instruction), tiling);
  for (const std::optional<Instruction>& finish : finishes) {
    if (!finish) continue;
    const Shape& parts = finish->inputs[0].shape;
    add_kernel(*finish, one_band(parts[0], parts[1]), tiling.count / parts[1]);
  }
}

void Program::add_optimizer(const Instruction& instruction, int multiprocessors) {
  const OptimizerStages stages(instruction.stages);
  const Tiling tiling = tiling_for(stages.numbers, multiprocessors);
  steps.push_back(
      {instruction, number_of(optimizer_source(stages.numbers, tiling, stages.capacity()), *stages.numbers.fusion)});
}

void Program::add_kernel(Instruction instruction, const Tiling& tiling, std::int64_t terms) {
  const std::size_t kernel = number_of(kernel_source(instruction, tiling, terms), *instruction.fusion);
  steps.push_back({std::move(instruction), kernel, tiling.blocks()});
}

std::size_t Program::number_of(std::string source, const Fusion& fusion) {
  const auto [known, is_new] = kernel_numbers_.try_emplace(std::move(source), kernels.size());
  if (is_new) {
    const std::span<const Fusion::Step> ops = fusion.steps;
    std::string name = concat("fused", known->second);
    for (const Fusion::Step& op : ops.first(std::min(ops.size(), most_ops_in_a_name)))
      name += concat('_', name_of(op.id));
    // Told that one block fills a multiprocessor, the compiler spends registers on keeping a product's loads in flight.
    const char* bounds = fusion.starts_with_product() ? "(threads, 1) " : "(threads) ";
    kernels.push_back({name, concat("\nextern \"C\" __global__ void __launch_bounds__", bounds, name, known->first)});
  }
  return known->second;
}

StorageRef Program::scratch(std::size_t bytes, Allocate allocate) {
  const auto rested = std::ranges::find_if(scratch_, [&](const Scratch& other) {
    return other.storage->bytes >= bytes && other.last_step + steps_of_rest <= steps.size();
  });
  Scratch& chosen = rested != scratch_.end() ? *rested : scratch_.emplace_back(Scratch{allocate(bytes), 0});
  chosen.last_step = steps.size();
  return chosen.storage;
}

}  // namespace kindling::detail::cuda
