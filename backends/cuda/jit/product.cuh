#pragma once

// A small TF32 product as the first step of a generated kernel. It is bound by latency, so nothing is staged: each warp
// takes up to 32 x 32 of the block's results over a share of the depth, and loads its operands straight into fragments.
// The shares meet in shared memory, and are added in order. It needs compute capability 8.0.
//
// Which row, column or depth a fragment's place stands for is ours to choose. Here a thread's are neighbours, so it
// loads up to 16 bytes at once along whichever axis is contiguous.

#include "cuda/jit/tile.cuh"
#include "cuda/tensor_cores.cuh"

namespace kindling::jit {

/// The depth that a warp loads at once.
inline constexpr int slice = 16;
/// How many 16 bytes a thread may be waiting for.
inline constexpr int most_in_flight = 48;

/// The rows of a left operand, or the columns of a right one. `Aligned` tells whether it starts on 16 bytes.
template <int Lines, int Depth, long long LineStride, long long DepthStride, bool Aligned>
struct Operand {
  static constexpr int depth = Depth;

  /// Places past an edge repeat others.
  template <int Count>
  __device__ static void load(float (&x)[Count][4], const float* from, int first_line, int first_depth) {
    const auto at = [=](int line, int k) { return from + line * LineStride + k * DepthStride; };
    if constexpr (Aligned && DepthStride == 1 && LineStride % 4 == 0 && Depth % 4 == 0) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        load_packed<4>(x[i], at(min(first_line + i, Lines - 1), min(first_depth, Depth - 4)));
    } else {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const int within = min(first_depth + k, Depth - 1);
        float across[Count];
        if constexpr (Aligned && LineStride == 1 && DepthStride % Count == 0 && Lines % Count == 0) {
          load_packed<Count>(across, at(min(first_line, Lines - Count), within));
        } else {
#pragma unroll
          for (int i = 0; i < Count; ++i) across[i] = *at(min(first_line + i, Lines - 1), within);
        }
#pragma unroll
        for (int i = 0; i < Count; ++i) x[i][k] = across[i];
      }
    }
  }
};

/// A block's `Rows` x `Columns` of the product of two `Operand`s.
template <class A, class B, int Rows, int Columns>
class Product {
 public:
  template <class Tile>
  __device__ static void compute(float (&to)[Tile::size], const Tile& tile, const float* a, const float* b,
                                 void* shared) {
    const int warp = threadIdx.x / 32;
    const int share = warp / patches;
    const int row = warp % patches / across * (8 * own_rows) + threadIdx.x % 32 / 4 * own_rows;
    const int patch_column = warp % across * (8 * own_columns);
    float* results = static_cast<float*>(shared);

    if (share < shares) {
      Sums sums = {};
      const int column = patch_column + threadIdx.x % 32 / 4 * own_columns;
#pragma unroll(batches <= 2 ? batches : 1)
      for (int batch = 0; batch < batches; ++batch) {
        add_batch(sums, a, b, tile.first_row() + row, tile.first_column() + column,
                  (share * batches + batch) * in_flight * slice + threadIdx.x % 4 * 4);
      }
      put(results + (share * Rows + row) * pitch + patch_column + threadIdx.x % 4 * 2 * own_columns, sums);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Tile::size; ++i) to[i] = 0;
#pragma unroll
    for (int i = 0; i < shares; ++i) tile.template add_local<pitch>(to, results + i * Rows * pitch);
  }

 private:
  static constexpr int own_rows = Rows < 32 ? 2 : 4;
  static constexpr int own_columns = Columns < 32 ? 2 : 4;
  static constexpr int across = Columns / (8 * own_columns);
  static constexpr int patches = Rows / (8 * own_rows) * across;
  static constexpr int pitch = Columns + 4;

  static constexpr int slices = ceil_div(A::depth, slice);
  static constexpr int slices_each = ceil_div(slices, threads / 32 / patches);
  /// The loads of a batch are all issued before the first is used.
  static constexpr int batches = ceil_div(slices_each, most_in_flight / (own_rows + own_columns));
  static constexpr int in_flight = ceil_div(slices_each, batches);
  static constexpr int shares = ceil_div(slices, batches* in_flight);

  using Sums = float[own_rows / 2][own_columns][4];

  template <int Count>
  __device__ static void round(unsigned (&to)[Count][4], const float (&x)[Count][4], int first_depth) {
    constexpr bool is_exact = shares * batches * in_flight * slice == A::depth;
#pragma unroll
    for (int i = 0; i < 4 * Count; ++i)
      to[i / 4][i % 4] =
          is_exact || first_depth + i % 4 < A::depth ? detail::cuda::quickly_to_tf32(x[i / 4][i % 4]) : 0;
  }

  __device__ static void add_batch(Sums& sums, const float* a, const float* b, int row, int column, int first_depth) {
    float rows[in_flight][own_rows][4];
    float columns[in_flight][own_columns][4];
#pragma unroll
    for (int s = 0; s < in_flight; ++s) {
      A::load(rows[s], a, row, first_depth + s * slice);
      B::load(columns[s], b, column, first_depth + s * slice);
    }
#pragma unroll
    for (int s = 0; s < in_flight; ++s) {
      unsigned x[own_rows][4];
      unsigned y[own_columns][4];
      round(x, rows[s], first_depth + s * slice);
      round(y, columns[s], first_depth + s * slice);
#pragma unroll
      for (int k = 0; k < 4; k += 2) {
#pragma unroll
        for (int i = 0; i < own_rows; i += 2) {
          const unsigned left[] = {x[i][k], x[i + 1][k], x[i][k + 1], x[i + 1][k + 1]};
#pragma unroll
          for (int j = 0; j < own_columns; ++j) detail::cuda::mma_tf32(sums[i / 2][j], left, y[j][k], y[j][k + 1]);
        }
      }
    }
  }

  /// A thread's results are `own_rows` x `2 * own_columns` neighbours.
  __device__ static void put(float* to, const Sums& sums) {
#pragma unroll
    for (int i = 0; i < own_rows; ++i) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Floats<own_columns> line;
#pragma unroll
        for (int j = 0; j < own_columns; ++j) line.at[j] = sums[i / 2][j][i % 2 * 2 + half];
        reinterpret_cast<Floats<own_columns>*>(to + i * pitch)[half] = line;
      }
    }
  }
};

}  // namespace kindling::jit
