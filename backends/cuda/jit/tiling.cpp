#include "cuda/jit/tiling.hpp"

#include <algorithm>
#include <limits>

#include "capture/fusion.hpp"
#include "cuda/team_size.hpp"
#include "kindling/detail/op_table.hpp"

namespace kindling::detail::cuda {
namespace {

using Extent = Fusion::Extent;

constexpr int threads = Tiling::threads;
constexpr int most_held_in_a_row = longest_fused_row / threads;
/// The rows and columns of a product that a block may take.
constexpr int product_blocks[][2] = {{16, 16}, {16, 32}, {32, 16}, {32, 32},  {16, 64},
                                     {32, 64}, {64, 32}, {64, 64}, {16, 128}, {32, 128}};
static_assert(longest_product_row <= 128);

/// The most elements that make an access of up to 16 bytes in every tensor, and that divide a row.
int widest_access(const Instruction& instruction) {
  const Fusion& fusion = *instruction.fusion;
  std::size_t bytes = 1;
  for (const auto* values : {&instruction.inputs, &instruction.outputs}) {
    for (const Value& x : *values) {
      if (!x.is_scalar && x.numel() == fusion.count) bytes = std::max(bytes, size_of(x.dtype));
    }
  }
  int width = static_cast<int>(16 / bytes);
  while (fusion.length > 1 && fusion.length % width != 0) width /= 2;
  return width;
}

/// Gives each of at most `bands` its share of the rows.
Tiling in_bands(Tiling tiling, std::int64_t bands, int most_depth) {
  const std::int64_t each = ceil_div(ceil_div(tiling.rows(), tiling.teams()), std::max<std::int64_t>(bands, 1));
  tiling.passes = static_cast<int>(ceil_div(each, most_depth));
  tiling.depth = static_cast<int>(ceil_div(each, tiling.passes));
  return tiling;
}

/// A warp takes a row, unless that leaves its threads too much to hold, or the GPU short of threads.
Tiling in_whole_rows(Tiling tiling, std::int64_t enough_threads) {
  const std::int64_t accesses = tiling.length / tiling.width;
  tiling.team = team_for(accesses, 32);
  while (
      tiling.team < std::min<std::int64_t>(accesses, threads) &&
      (tiling.length > std::int64_t{tiling.team} * most_held_in_a_row || tiling.rows() * tiling.team < enough_threads))
    tiling.team *= 2;
  tiling.chunks = static_cast<int>(ceil_div(accesses, tiling.team));
  return tiling;
}

/// Picks the block of results that has the busiest multiprocessor load least.
Tiling for_product(const Instruction& instruction, int multiprocessors) {
  const Fusion& fusion = *instruction.fusion;
  const std::int64_t k = instruction.inputs[fusion.steps[0].sources[0].index].shape[1];
  Tiling best{};
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (const auto& [rows, columns] : product_blocks) {
    if (fusion.has(Extent::rows) && columns < fusion.length) continue;
    Tiling tiling{fusion.count, fusion.length};
    tiling.width = std::min({widest_access(instruction), 4, rows * columns / threads});
    while (fusion.length % tiling.width != 0) tiling.width /= 2;
    tiling.team = std::min(columns / tiling.width, 32);
    tiling.chunks = columns / tiling.width / tiling.team;
    tiling.depth = rows / tiling.teams();
    const std::int64_t cost =
        ceil_div(tiling.blocks(), multiprocessors) * ((rows + columns) * k + 8 * rows * columns + 2048);
    if (cost >= least) continue;
    least = cost;
    best = tiling;
  }
  return best;
}

}  // namespace

Tiling one_band(std::int64_t rows, std::int64_t length) {
  return in_bands({.count = rows * length, .length = length, .team = team_for(length, 8)}, 1, 8);
}

Tiling tiling_for(const Instruction& instruction, int multiprocessors) {
  const Fusion& fusion = *instruction.fusion;
  if (fusion.starts_with_product()) return for_product(instruction, multiprocessors);

  const std::int64_t enough_threads = std::int64_t{multiprocessors} * threads / 2;
  Tiling tiling{fusion.count, fusion.length, widest_access(instruction)};
  while (tiling.width > 1 && fusion.count / tiling.width < enough_threads) tiling.width /= 2;

  // A second kernel to add up the bands costs as much as this many rounds of loads, or of steps.
  constexpr std::int64_t few = 32;
  const auto steps = std::ssize(fusion.steps);
  if (fusion.has(Extent::rows)) {
    tiling = in_whole_rows(tiling, enough_threads);
  } else if (fusion.has(Extent::columns)) {
    tiling.team = team_for(fusion.length / tiling.width, 32);
    const Tiling whole = one_band(tiling.rows(), fusion.length);
    if (whole.passes * whole.depth * steps <= few && whole.blocks() <= multiprocessors) return whole;
  } else {
    tiling.team = threads;
    tiling.length = tiling.slab_columns();
    if (fusion.has(Extent::total) && tiling.rows() * steps <= few) return in_bands(tiling, 1, 8);
  }

  const bool holds_little = tiling.chunks == 1 && steps <= 16;
  if (fusion.has(Extent::columns) && tiling.chunks > 1) {
    // So many sums leave registers for only two blocks on a multiprocessor, and only if they are short enough for f32.
    const std::int64_t short_bands = ceil_div(tiling.rows(), std::int64_t{tiling.teams()} * rows_per_partial_sum);
    return in_bands(tiling, std::max(std::int64_t{2} * multiprocessors, short_bands), 1);
  }
  if (fusion.has(Extent::columns) || fusion.has(Extent::total)) {
    const int depth = tiling.width > 4 ? 2 : 4;
    return in_bands(tiling, std::int64_t{4} * multiprocessors / tiling.slabs(), holds_little ? depth : 1);
  }
  if (holds_little && tiling.blocks() > std::int64_t{32} * multiprocessors) tiling.depth = 2;
  return tiling;
}

}  // namespace kindling::detail::cuda
