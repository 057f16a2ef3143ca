#pragma once

// Products of small matrices in shared memory, from which attention and convolution are built. A block of four warps
// owns 64 rows, 16 for each warp. Every other extent is one `span`: as many elements as fill 128 bytes. Sums lie in
// registers in the tensor cores' layout, also where plain FMAs make them: for full f32 precision, and before compute
// capability 8.0.

#include "cuda/launch.cuh"
#include "cuda/tensor_cores.cuh"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {

inline constexpr int tile_rows = 64;
inline constexpr int tile_threads = 128;
template <class T>
inline constexpr int span = 128 / sizeof(T);

/// Rows are padded by 16 bytes, which spreads them over the banks.
template <class T, int Rows = tile_rows>
struct alignas(16) Tile {
  __device__ T* operator[](int row) { return elements[row]; }
  __device__ const T* operator[](int row) const { return elements[row]; }

  T elements[Rows][span<T> + 16 / sizeof(T)];
};

template <class T>
using SquareTile = Tile<T, span<T>>;

/// What the rows of a product's right factor are.
enum class Along : std::uint8_t { depth, columns };

/// A thread's part of [64, span] sums: some columns of two rows, which it shares with three neighbouring threads.
template <class T>
class TileSums {
 public:
  /// `half` is 0 or 1.
  static __device__ int row(int half) { return first_row() + lane() / 4 + 8 * half; }

  /// Calls `f(half, column, sum)` for each of this thread's sums, and those of the `others` at the same place.
  template <class F, class... Others>
  __device__ void for_each(F f, Others&... others) {
#pragma unroll
    for (int i = 0; i < 4 * groups; ++i)
      f(i % 4 / 2, column(i / 4) + i % 2, sums_[i / 4][i % 4], others.sums_[i / 4][i % 4]...);
  }

  /// Makes the warp's sums the left factor of its next product.
  __device__ void store(Tile<T>& tile) {
    __syncwarp();
    for_each([&](int half, int column, float sum) { tile[row(half)][column] = T(sum); });
    __syncwarp();
  }

  /// Adds `a` times `b`. f32 factors are rounded to TF32 if `in_tf32`.
  template <Along B>
  __device__ void add_product(const Tile<T>& a, const SquareTile<T>& b, bool in_tf32) {
    const auto right = [&b](int k, int column) -> float { return B == Along::depth ? b[k][column] : b[column][k]; };
    if constexpr (has_tensor_cores && scalar::is_same<T, BFloat16>) {
      add_in_bf16<B>(a, b);
    } else if (has_tensor_cores && in_tf32) {
      add_in_tf32(a, right);
    } else {
#pragma unroll 4
      for (int k = 0; k < span<T>; ++k)
        for_each([&](int half, int column, float& sum) { sum = fmaf(a[row(half)][k], right(k, column), sum); });
    }
  }

 private:
  static constexpr int groups = span<T> / 8;

  static __device__ int lane() { return threadIdx.x % 32; }
  static __device__ int first_row() { return threadIdx.x / 32 * 16; }
  static __device__ int column(int group) { return 8 * group + 2 * (lane() % 4); }

  template <class Right>
  __device__ void add_in_tf32(const Tile<T>& a, Right right) {
#pragma unroll
    for (int step = 0; step < span<T>; step += 8) {
      const int k = step + lane() % 4;
      const unsigned left[] = {to_tf32(a[row(0)][k]), to_tf32(a[row(1)][k]), to_tf32(a[row(0)][k + 4]),
                               to_tf32(a[row(1)][k + 4])};
#pragma unroll
      for (int group = 0; group < groups; ++group) {
        const int column = 8 * group + lane() / 4;
        mma_tf32(sums_[group], left, to_tf32(right(k, column)), to_tf32(right(k + 4, column)));
      }
    }
  }

  template <Along B>
  __device__ void add_in_bf16(const Tile<T>& a, const SquareTile<T>& b) {
#pragma unroll
    for (int k = 0; k < span<T>; k += 16) {
      unsigned left[4];
      load_matrices<false>(left, &a[first_row() + lane() % 16][k + lane() / 16 * 8]);
#pragma unroll
      for (int group = 0; group < groups; group += 2) {
        const int column = 8 * group + lane() / 16 * 8;
        unsigned right[4];
        load_matrices<B == Along::depth>(
            right, B == Along::depth ? &b[k + lane() % 16][column] : &b[column + lane() % 8][k + lane() / 8 % 2 * 8]);
        mma_bf16(sums_[group], left, right[0], right[1]);
        mma_bf16(sums_[group + 1], left, right[2], right[3]);
      }
    }
  }

  float sums_[groups][4] = {};
};

}  // namespace kindling::detail::cuda
