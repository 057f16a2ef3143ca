#pragma once

// Products of small matrices in shared memory, from which attention and convolution are built. A block of four warps
// owns 64 rows, 16 for each warp. Every other extent is one `span`: as many elements as fill 128 bytes. Sums lie in
// registers in the tensor cores' layout, also where plain FMAs make them: for full f32 precision, and before compute
// capability 8.0.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "cuda/tensor_cores.cuh"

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

  T elements[Rows][span<T> + pack_size<T>];
};

template <class T>
using SquareTile = Tile<T, span<T>>;

/// An address in global memory, which may be beyond an edge.
template <class T>
struct Address {
  T* at;
  bool exists;
};

/// The part of a matrix that lies under a tile.
template <class T>
struct Corner {
  /// The counts are of all that the matrix has from `first` on.
  __device__ Corner(T* first, std::int64_t stride, std::int64_t rows, std::int64_t columns)
      : first(first), stride(stride), rows(clipped(rows)), columns(clipped(columns)) {}

  /// How much of a tile lies before an edge at that distance.
  static __device__ int clipped(std::int64_t distance) {
    return static_cast<int>(min(distance, std::int64_t{tile_rows}));
  }

  /// With a constant `further` this is cheaper than with the sum of the two.
  __device__ Address<T> operator()(int row, int further, int column) const {
    return {first + (row * stride + column) + further * stride, row < rows - further && column < columns};
  }

  T* first;
  std::int64_t stride;
  int rows, columns;
};

/// Starts to copy `Size` elements to shared memory, or zeros if they do not exist.
template <int Size, class T, class Stored>
__device__ void stage_pack(T* to, Address<Stored> from) {
  if constexpr (has_tensor_cores && Size * sizeof(T) >= 4) {
    start_copy<Size * sizeof(T)>(to, from.at, from.exists);
  } else {
    store_pack(to, from.exists ? load_pack<Size, T>(from.at) : Pack<T, Size>{});
  }
}

/// Starts to fill a tile from a `Corner`, or anything that gives addresses like one. All that a thread asks for is in
/// one column. `in_packs` says that the rows consist of whole, aligned packs.
template <class T, int Rows, class F>
__device__ void stage(Tile<T, Rows>& tile, bool in_packs, const F& source) {
  const auto stage_by = [&]<int Size> {
    constexpr int abreast = span<T> / Size;
    const int row = threadIdx.x / abreast;
    const int column = threadIdx.x % abreast * Size;
    constexpr int apart = tile_threads / abreast;
    // The source may read shared memory, which the compiler does not do ahead of a copy into it.
    constexpr int at_once = Rows / apart < 4 ? Rows / apart : 4;
#pragma unroll 1
    for (int further = 0; further < Rows; further += at_once * apart) {
      decltype(source(0, 0, 0)) from[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i) from[i] = source(row, further + i * apart, column);
#pragma unroll
      for (int i = 0; i < at_once; ++i) stage_pack<Size>(tile[row + further + i * apart] + column, from[i]);
    }
  };
  in_packs ? stage_by.template operator()<pack_size<T>>() : stage_by.template operator()<1>();
}

/// Afterwards the block sees all that it has staged, and is done with all that it has read.
__device__ inline void finish_staging() {
  finish_copies();
  __syncthreads();
}

/// What the rows of a product's right factor are.
enum class Along : std::uint8_t { depth, columns };

/// A thread's part of [64, span] sums: some columns of two rows, which it shares with three neighbouring threads.
template <class T>
class TileSums {
 public:
  /// A bit for each of a thread's sums.
  using Choice = unsigned;

  /// `half` is 0 or 1.
  static __device__ int row(int half) { return first_row() + lane() / 4 + 8 * half; }

  /// The sums of one row from column `begin` on and before `end`.
  static __device__ Choice between(int half, int begin, int end) {
    const auto before = [](int limit) {
      limit = min(max(limit, 0), span<T>);
      return (1U << (limit / 8 * 2 + min(max(limit % 8 - column(0), 0), 2))) - 1;
    };
    return (before(end) & ~before(begin)) << (2 * groups * half);
  }

  /// Those of `choice` for which `f(row, column)` holds.
  template <class F>
  static __device__ Choice filter(Choice choice, F f) {
#pragma unroll 4
    for (int i = 0; i < 4 * groups; ++i) {
      if ((choice >> i & 1) != 0 && !f(row(i / (2 * groups)), column(i / 2 % groups) + i % 2)) choice ^= 1U << i;
    }
    return choice;
  }

  __device__ void fill_all_but(Choice choice, float value) {
#pragma unroll
    for (int i = 0; i < 4 * groups; ++i) {
      if ((choice >> i & 1) == 0) sums_[i / 2 % groups][i / (2 * groups) * 2 + i % 2] = value;
    }
  }

  /// Calls `f(half, column, sum)` for each of this thread's sums, and those of the `others` at the same place.
  template <class F, class... Others>
  __device__ void for_each(F f, Others&... others) {
#pragma unroll
    for (int i = 0; i < 4 * groups; ++i)
      f(i % 4 / 2, column(i / 4) + i % 2, sums_[i / 4][i % 4], others.sums_[i / 4][i % 4]...);
  }

  /// The sums go by way of the warp's own rows of a tile, so that the writes are whole lines.
  __device__ void write(const Corner<T>& target, bool in_packs, Tile<T>& by_way_of) const {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 2 * groups; ++i) store_pack(by_way_of[row(i % 2)] + column(i / 2), pair(i / 2, i % 2));
    __syncwarp();
    if (in_packs) {
      const int row = first_row() + lane() / 8;
      const int column = lane() % 8 * pack_size<T>;
#pragma unroll
      for (int further = 0; further < 16; further += 4) {
        const auto pack = load_pack<pack_size<T>>(by_way_of[row + further] + column);
        if (const auto to = target(row, further, column); to.exists) store_pack(to.at, pack);
      }
      return;
    }
#pragma unroll 1
    for (int i = lane(); i < 16 * span<T>; i += 32) {
      const int row = first_row() + i / span<T>;
      if (const auto to = target(row, 0, i % span<T>); to.exists) *to.at = by_way_of[row][i % span<T>];
    }
  }

  /// Adds `a` times `b`. f32 factors are rounded to TF32 if `in_tf32`.
  template <Along B>
  __device__ void add_product(const Tile<T>& a, const SquareTile<T>& b, bool in_tf32) {
    if (!uses_tensor_cores(in_tf32)) {
#pragma unroll 2
      for (int k = 0; k < span<T>; ++k) add_by_fma<B>({a[row(0)][k], a[row(1)][k]}, b, k);
      return;
    }
#pragma unroll
    for (int k = 0; k < span<T>; k += step) {
      unsigned left[4];
      load_matrices<false>(left, &a[first_row() + lane() % 16][k + lane() / 16 * pack_size<T>]);
      add_step<B>(left, b, k, {lane() % 4, lane() % 4 + 4});
    }
  }

  /// The same where the left factor is the sums of another product, which need not leave their registers.
  __device__ void add_product(const TileSums& a, const SquareTile<T>& b, bool in_tf32) {
    if (!uses_tensor_cores(in_tf32)) {
#pragma unroll 1
      for (int member = 0; member < 4; ++member) {
#pragma unroll
        for (int i = 0; i < 2 * groups; ++i) {
          const auto left = [&](int half) { return __shfl_sync(~0U, a.sums_[i / 2][2 * half + i % 2], member, 4); };
          add_by_fma<Along::depth>({left(0), left(1)}, b, i / 2 * 8 + 2 * member + i % 2);
        }
      }
      return;
    }
#pragma unroll
    for (int k = 0; k < span<T>; k += step) {
      unsigned left[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if constexpr (is_bf16) {
          left[i] = reinterpret_bits<unsigned>(a.pair(k / 8 + i / 2, i % 2));
        } else {
          left[i] = __float_as_uint(a.sums_[k / 8][i % 2 * 2 + i / 2]);
        }
      }
      add_step<Along::depth>(left, b, k, {column(0), column(0) + 1});
    }
  }

  /// The same where the rows of both factors are the depth. The left one is a few tiles side by side.
  __device__ void add_transposed_product(const SquareTile<T>* tiles, const SquareTile<T>& b, bool in_tf32) {
    const SquareTile<T>& a = tiles[first_row() / span<T>];
    const auto own = [&](int k, int half) -> float { return a[k][row(half) % span<T>]; };
    if (!uses_tensor_cores(in_tf32)) {
#pragma unroll 2
      for (int k = 0; k < span<T>; ++k) add_by_fma<Along::depth>({own(k, 0), own(k, 1)}, b, k);
      return;
    }
#pragma unroll
    for (int k = 0; k < span<T>; k += step) {
      unsigned left[4];
      if constexpr (is_bf16) {
        load_matrices<true>(left, &a[k + lane() / 16 * 8 + lane() % 8][first_row() + lane() / 8 % 2 * 8]);
      } else {
        for (int i = 0; i < 4; ++i) left[i] = __float_as_uint(own(k + column(0) + i / 2, i % 2));
      }
      add_step<Along::depth>(left, b, k, {column(0), column(0) + 1});
    }
  }

 private:
  static constexpr bool is_bf16 = sizeof(T) == 2;
  static constexpr int groups = span<T> / 8;
  static constexpr int step = 2 * pack_size<T>;  ///< the depth of one instruction

  static __device__ bool uses_tensor_cores(bool in_tf32) { return has_tensor_cores && (is_bf16 || in_tf32); }
  static __device__ int lane() { return threadIdx.x % 32; }
  static __device__ int first_row() { return threadIdx.x / 32 * 16; }
  static __device__ int column(int group) { return 8 * group + 2 * (lane() % 4); }
  static __device__ void round_to_tf32(unsigned (&words)[4]) {
    for (unsigned& word : words) word = quickly_to_tf32(__uint_as_float(word));
  }

  __device__ Pack<T, 2> pair(int group, int half) const {
    return narrowed<T, 2>({{sums_[group][2 * half], sums_[group][2 * half + 1]}});
  }

  template <Along B>
  __device__ void add_by_fma(const float (&left)[2], const SquareTile<T>& b, int k) {
    for_each([&](int half, int column, float& sum) {
      sum = fmaf(left[half], B == Along::depth ? b[k][column] : b[column][k], sum);
    });
  }

  /// In TF32 a thread has two of a step's eight `depths`. Any will do, if they are the same for both factors.
  template <Along B>
  __device__ void add_step(unsigned (&left)[4], const SquareTile<T>& b, int k, const int (&depths)[2]) {
    if constexpr (!is_bf16) round_to_tf32(left);
#pragma unroll
    for (int group = 0; group < groups; group += 2) {
      const int column = 8 * group + lane() / 16 * 8;
      unsigned right[4];
      if constexpr (B == Along::columns) {
        load_matrices<false>(right, &b[column + lane() % 8][k + lane() / 8 % 2 * pack_size<T>]);
      } else if constexpr (is_bf16) {
        load_matrices<true>(right, &b[k + lane() % 16][column]);
      } else {
        for (int i = 0; i < 4; ++i) right[i] = __float_as_uint(b[k + depths[i % 2]][8 * (group + i / 2) + lane() / 4]);
      }
      if constexpr (!is_bf16) round_to_tf32(right);
      for (int i = 0; i < 2; ++i)
        (is_bf16 ? mma_bf16 : mma_tf32)(sums_[group + i], left, right[2 * i], right[2 * i + 1]);
    }
  }

  float sums_[groups][4] = {};
};

}  // namespace kindling::detail::cuda
