// A small product is bound by latency, and this kernel's is lower than cuBLASLt's. A block takes a 16 x 16 tile of the
// result. Its warps, up to eight, share out the depth, load their operands straight into TF32 tensor-core fragments,
// from any strides, and add up in a fixed order. Nothing is staged, so the operands are read once for each tile, and
// large products are better left to the library. It needs compute capability 8.0.

#include "cuda/launch.cuh"
#include "cuda/tensor_cores.cuh"
#include "src/matrix_product.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int tile = 16;
constexpr int step = 8;             ///< the depth of one instruction
constexpr int steps_in_flight = 4;  ///< whose loads are all issued before the first is used
constexpr int most_warps = 8;
constexpr std::int64_t most_tiles = 1024;
constexpr std::int64_t most_depth = 2048;
constexpr std::int64_t most_work = std::int64_t{1} << 25;  ///< multiply-adds, counting whole tiles

__global__ void __launch_bounds__(32 * most_warps) small_gemm_kernel(const __grid_constant__ MatrixProduct p) {
#if __CUDA_ARCH__ >= 800
  __shared__ float partial[most_warps][tile * tile];
  const int warps = blockDim.x / 32;
  const int warp = threadIdx.x / 32;
  const int group = threadIdx.x % 32 / 4;
  const int member = threadIdx.x % 4;
  const int first_row = blockIdx.y * tile;
  const int first_column = blockIdx.x * tile;
  std::int64_t offsets[2];
  p.batch.locate(blockIdx.z, offsets);

  // Rows and columns past the edge repeat the last one, and their results are never stored.
  const float* rows[2];
  const float* columns[2];
  for (int half = 0; half < 2; ++half) {
    rows[half] = reinterpret_cast<const float*>(p.a.data) + offsets[0] +
                 min(std::int64_t{first_row + group + 8 * half}, p.m - 1) * p.a.row_stride;
    columns[half] = reinterpret_cast<const float*>(p.b.data) + offsets[1] +
                    min(std::int64_t{first_column + group + 8 * half}, p.n - 1) * p.b.column_stride;
  }

  await_earlier_kernels();
  const int column = first_column + threadIdx.x % tile;  // the one that this thread stores
  const float bias =
      p.bias.data && column < p.n ? reinterpret_cast<const float*>(p.bias.data)[column * p.bias.column_stride] : 0;
  float sums[2][4] = {};
  for (int start = warp * step * steps_in_flight; start < p.k; start += warps * step * steps_in_flight) {
    float a[2 * steps_in_flight][2];
    float b[2 * steps_in_flight][2];
#pragma unroll
    for (int i = 0; i < 2 * steps_in_flight; ++i) {
      const int k = start + 4 * i + member;
      for (int half = 0; half < 2; ++half) {
        a[i][half] = k < p.k ? rows[half][k * p.a.column_stride] : 0;
        b[i][half] = k < p.k ? columns[half][k * p.b.row_stride] : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * steps_in_flight; i += 2) {
      const unsigned left[] = {to_tf32(a[i][0]), to_tf32(a[i][1]), to_tf32(a[i + 1][0]), to_tf32(a[i + 1][1])};
      for (int half = 0; half < 2; ++half) mma_tf32(sums[half], left, to_tf32(b[i][half]), to_tf32(b[i + 1][half]));
    }
  }

#pragma unroll
  for (int i = 0; i < 8; ++i)
    partial[warp][(group + i % 4 / 2 * 8) * tile + i / 4 * 8 + 2 * member + i % 2] = sums[i / 4][i % 4];
  __syncthreads();
  for (int i = threadIdx.x; i < tile * tile; i += blockDim.x) {
    const int row = first_row + i / tile;
    if (row >= p.m || column >= p.n) continue;
    float sum = bias;
    for (int w = 0; w < warps; ++w) sum += partial[w][i];
    reinterpret_cast<float*>(p.out)[(blockIdx.z * p.m + row) * p.n + column] = sum;
  }
#endif
}

}  // namespace

bool multiply_if_small(Queue& queue, const MatrixProduct& product) {
  const std::int64_t across = ceil_div(product.n, tile);
  const std::int64_t down = ceil_div(product.m, tile);
  const std::int64_t tiles = across * down * product.batch.count;
  if (tiles > most_tiles || product.k > most_depth || tiles * tile * tile * product.k > most_work) return false;
  const dim3 grid(static_cast<unsigned>(across), static_cast<unsigned>(down),
                  static_cast<unsigned>(product.batch.count));
  // Even a shallow product gets a few warps, to share the storing.
  const auto warps =
      static_cast<int>(std::clamp<std::int64_t>(ceil_div(product.k, step * steps_in_flight), 4, most_warps));
  launch_awaiting(queue, small_gemm_kernel, grid, 32 * warps, product);
  return true;
}

}  // namespace kindling::detail::cuda
