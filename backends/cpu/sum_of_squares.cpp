// Each tile is squared and summed while it is in the cache. The tiles' sums are added in order, on any threads.

#include <numeric>

#include "cpu/kernel_table.hpp"
#include "cpu/memory.hpp"
#include "cpu/ops.hpp"

namespace kindling::detail::cpu {

void sum_of_squares(const Op& /*op*/, Inputs inputs, Inputs outputs) {
  constexpr std::int64_t tile = 2048;
  std::int64_t tiles = 0;
  for (const Value& x : inputs) tiles += ceil_div(x.numel(), tile);
  const Workspace<float> sums(tiles);

  parallel_for(tiles, elements_per_task / tile, [&](std::int64_t begin, std::int64_t end) {
    const Value* x = inputs.data();
    for (std::int64_t i = begin, tiles_before = 0; i < end; ++i) {
      for (; (i - tiles_before) * tile >= x->numel(); ++x) tiles_before += ceil_div(x->numel(), tile);
      const std::int64_t first = (i - tiles_before) * tile;
      const std::int64_t count = std::min(tile, x->numel() - first);
      const void* factors[] = {x->data<float>() + first, x->data<float>() + first};
      float squares[tile];
      kernels().loop(OpId::mul, DType::f32)(squares, factors, count);
      kernels().sum_rows[static_cast<int>(DType::f32)](sums.data() + i, squares, 1, count, 1);
    }
  });
  *outputs[0].data<float>() = static_cast<float>(std::accumulate(sums.data(), sums.data() + tiles, 0.0));
}

}  // namespace kindling::detail::cpu
