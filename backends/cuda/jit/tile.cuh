#pragma once

// What a generated kernel is made of. Only NVRTC reads this file, so it uses no standard header.

#include "cuda/early_start.cuh"
#include "src/scalar_functions.hpp"

namespace kindling::jit {

using detail::cuda::await_earlier_kernels;
using scalar::Choose;

inline constexpr int threads = 256;

template <class T>
__device__ constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
__device__ T from_bits(unsigned long long bits) {
  T x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class T>
__device__ scalar::Computed<T> widen(T x) {
  return x;
}

template <class To, class From>
__device__ To convert(From x) {
#if __CUDA_ARCH__ >= 800
  if constexpr (scalar::is_same<To, BFloat16> && scalar::is_same<From, float>) {
    unsigned pair;  // The instruction for two is the faster.
    asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(x));
    return from_bits<BFloat16>(pair);
  }
#endif
  return scalar::cast<To>(x);
}

/// A type that moves so many bytes in one access.
template <int Bytes>
using Word =
    typename Choose<(Bytes > 4), typename Choose<Bytes == 16, uint4, uint2>::Type,
                    typename Choose<Bytes == 4, unsigned,
                                    typename Choose<Bytes == 2, unsigned short, unsigned char>::Type>::Type>::Type;

/// From global memory. The compiler may split a plain access up, but not these intrinsics.
template <int Count, class T>
__device__ void load_packed(T* to, const T* from) {
  const auto word = __ldca(reinterpret_cast<const Word<Count * sizeof(T)>*>(from));
  memcpy(to, &word, sizeof word);
}

template <int Count, class T>
__device__ void store_packed(T* to, const T* from) {
  Word<Count * sizeof(T)> word;
  memcpy(&word, from, sizeof word);
  __stwb(reinterpret_cast<decltype(word)*>(to), word);
}

/// Neighbours in shared memory.
template <int Count>
struct alignas(4 * Count) Floats {
  float at[Count];
};

/// What sums of `T` are kept in, as they are in the eager kernels.
template <class T>
using Sum = typename Choose<scalar::is_float<scalar::Computed<T>>, double, unsigned long long>::Type;

/// Adds up the lanes of a warp whose numbers differ only in the bits from `First` up to, and without, `End`.
template <int First, int End, class S>
__device__ S sum_over_lanes(S x) {
#pragma unroll
  for (int reach = First; reach < End && reach < 32; reach *= 2) x += __shfl_xor_sync(~0U, x, reach);
  return x;
}

/// Every thread of a team gets the sum. A team is a power of two of neighbouring threads.
template <int Team, class S>
__device__ S sum_over_team(S x, void* shared) {
  x = sum_over_lanes<1, Team>(x);
  if constexpr (Team > 32) {
    S* of_warps = static_cast<S*>(shared);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = sum_over_lanes<1, Team / 32>(of_warps[threadIdx.x / Team * (Team / 32) + threadIdx.x % (Team / 32)]);
  }
  return x;
}

template <class T, long long Divisor, class S>
__device__ T finish(S sum) {
  if constexpr (Divisor != 1) sum /= Divisor;
  return scalar::cast<T>(sum);
}

/// How the neighbouring elements that a thread takes together lie in a tensor.
enum class Access { packed, repeated, scattered };

/// One thread's share of a matrix, as `Tiling` describes it. Places past the matrix's edge read its first element,
/// count in no sum and are not stored, so every thread runs every step.
template <class Index, Index Count, Index Length, int Width, int Chunks, int Depth, int Team, int Passes>
class Tile {
 public:
  static constexpr int passes = Passes;
  static constexpr int depth = Depth;
  static constexpr int per_row = Chunks * Width;
  static constexpr int size = Depth * per_row;

  /// Rows are taken from the last to the first. Other kernels go the other way, so each starts on what the one before
  /// has left in the cache. A tile that is the whole matrix may run in any block.
  __device__ Tile() : block_(bands * slabs == 1 ? 0 : gridDim.x - 1 - blockIdx.x) {}

  __device__ void begin_pass(int pass) { pass_ = Passes - 1 - pass; }
  __device__ Index first_row() const { return (pass_ * bands + band()) * (Depth * teams); }
  __device__ Index first_column() const { return block_ % slabs * (Team * per_row); }

  /// `offset` tells where an element of the matrix lies in the tensor.
  template <Access How, class T, class Offset>
  __device__ void load(T (&to)[size], const T* from, Offset offset) const {
#pragma unroll
    for (int i = 0; i < size; i += Width) {
      if (How == Access::packed && !is_cut_short(i)) {
        load_packed<Width>(to + i, from + offset(has(i) ? position(i) : 0));
      } else {
#pragma unroll
        for (int j = i; j < i + Width; ++j)
          to[j] = How == Access::repeated && j > i ? to[i] : from[offset(has(j) ? position(j) : 0)];
      }
    }
  }

  /// Adds this thread's elements of a matrix in shared memory that holds the block's part alone.
  template <int Pitch>
  __device__ void add_local(float (&to)[size], const float* from) const {
#pragma unroll
    for (int i = 0; i < size; i += Width) {
      const auto part =
          *reinterpret_cast<const Floats<Width>*>(from + local_row(i / per_row) * Pitch + local_column(i));
#pragma unroll
      for (int j = 0; j < Width; ++j) to[i + j] += part.at[j];
    }
  }

  template <Access How, class T, class Offset>
  __device__ void store(T* to, const T (&from)[size], Offset offset) const {
#pragma unroll
    for (int i = 0; i < size; i += Width) {
      if (How == Access::packed && !is_cut_short(i)) {
        if (has(i)) store_packed<Width>(to + offset(position(i)), from + i);
      } else {
#pragma unroll
        for (int j = i; j < i + Width; ++j) {
          if (has(j)) to[offset(position(j))] = from[j];
        }
      }
    }
  }

  template <class T, class Offset>
  __device__ void load_rows(T (&to)[Depth], const T* from, Offset offset) const {
#pragma unroll
    for (int d = 0; d < Depth; ++d) to[d] = from[offset(has_row(d) ? row(d) : 0)];
  }

  template <class T>
  __device__ void store_rows(T* to, const T (&from)[Depth]) const {
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (threadIdx.x % Team == 0 && has_row(d)) to[row(d)] = from[d];
    }
  }

  template <long long Divisor, class Result, class T>
  __device__ void sum_rows(Result (&to)[Depth], const T (&x)[size], void* shared) const {
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      Sum<T> sum = 0;
#pragma unroll
      for (int i = d * per_row; i < (d + 1) * per_row; ++i) sum += term<Sum<T>>(x, i);
      to[d] = finish<Result, Divisor>(sum_over_team<Team>(sum, shared));
    }
  }

  /// Into a sum for each of the thread's columns, or into one for all.
  template <int Sums, class S, class T>
  __device__ void accumulate(S (&sums)[Sums], const T (&x)[size]) const {
#pragma unroll
    for (int i = 0; i < size; ++i) sums[i % Sums] += term<S>(x, i);
  }

  /// Into the band's row of [bands, Length].
  template <long long Divisor, class Result, class S>
  __device__ void store_column_sums(Result* to, const S (&sums)[per_row], void* shared) const {
    constexpr int span = Team * Width;
    constexpr int holders = Team < 32 ? 32 : Team;  // so many threads hold one set of sums, after the shuffles
    S* gathered = static_cast<S*>(shared);
#pragma unroll
    for (int chunk = 0; chunk < Chunks; ++chunk) {
      __syncthreads();
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const S sum = sum_over_lanes<Team, 32>(sums[chunk * Width + j]);
        if (threadIdx.x % holders < Team) gathered[threadIdx.x / holders * span + threadIdx.x % Team * Width + j] = sum;
      }
      __syncthreads();
      for (int i = threadIdx.x; i < span; i += threads) {
        S sum = 0;
#pragma unroll
        for (int set = 0; set < threads / holders; ++set) sum += gathered[set * span + i];
        const Index column = first_column() + chunk * span + i;
        if (column < Length) to[band() * Length + column] = finish<Result, Divisor>(sum);
      }
    }
  }

  /// Into the block's place.
  template <long long Divisor, class Result, class S>
  __device__ void store_total(Result* to, const S (&sums)[1], void* shared) const {
    const S sum = sum_over_team<threads>(sums[0], shared);
    if (threadIdx.x == 0) to[block_] = finish<Result, Divisor>(sum);
  }

 private:
  static constexpr int teams = threads / Team;
  static constexpr Index rows = ceil_div(Count, Length);
  static constexpr Index bands = ceil_div<Index>(rows, Passes* Depth* teams);
  static constexpr Index slabs = ceil_div<Index>(Length, Team* per_row);

  __device__ static int local_row(int d) { return d * teams + threadIdx.x / Team; }
  __device__ static int local_column(int i) {
    return (i % per_row / Width * Team + threadIdx.x % Team) * Width + i % Width;
  }
  __device__ Index band() const { return block_ / slabs; }
  __device__ Index row(int d) const { return first_row() + local_row(d); }
  __device__ Index column(int i) const { return first_column() + local_column(i); }
  __device__ Index position(int i) const { return row(i / per_row) * Length + column(i); }

  __device__ bool has_row(int d) const { return rows % (Passes * Depth * teams) == 0 || row(d) < rows; }
  __device__ bool has(int i) const {
    return has_row(i / per_row) && (Length % (Team * per_row) == 0 || column(i) < Length) &&
           (Count % Length == 0 || position(i) < Count);
  }
  __device__ bool is_cut_short(int i) const { return Count % Width != 0 && !has(i + Width - 1); }

  template <class S, class T>
  __device__ S term(const T (&x)[size], int i) const {
    return has(i) ? scalar::cast<S>(x[i]) : 0;
  }

  Index block_;
  int pass_ = 0;
};

}  // namespace kindling::jit
