#pragma once

// The threads that share a row of a matrix: a power of two of them, up to a block. A kernel is written once for both
// kinds of team. It gets a row with `read`, and indexes that by what `for_each` and `write` hand it.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"

namespace kindling::detail::cuda {

/// A team with no row has length 0, and only takes part in the exchanges.
template <class Self>
struct Team {
  __device__ int member() const { return threadIdx.x & (size - 1); }

  /// Every member gets the result.
  template <class Combine>
  __device__ float combined(float x, Combine combine) const {
#pragma unroll
    for (int reach = 16; reach > 0; reach /= 2) {
      if (reach < size) x = combine(x, __shfl_xor_sync(~0U, x, reach));
    }
    if (size <= 32) return x;
    __shared__ float of_warps[32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warps[(threadIdx.x - member()) / 32 + (threadIdx.x & (size / 32 - 1))];
    for (int reach = size / 64; reach > 0; reach /= 2) x = combine(x, __shfl_xor_sync(~0U, x, reach));
    return x;
  }

  template <class F>
  __device__ float sum_of(F term) const {
    float sum = 0;
    static_cast<const Self*>(this)->for_each([&](auto i) { sum += term(i); });
    return combined(sum, [](float a, float b) { return a + b; });
  }

  template <class F>
  __device__ float mean_of(F term) const {
    return sum_of(term) / static_cast<float>(length);
  }

  int size;
  std::int64_t length;
};

/// Takes any row, and reads it anew in each pass.
struct StreamingTeam : Team<StreamingTeam> {
  template <class T>
  struct Row {
    __device__ float operator[](std::int64_t i) const { return data ? float{data[i]} : otherwise; }

    const T* data;
    float otherwise;
  };

  /// Without data, every element is `otherwise`.
  template <class T>
  __device__ Row<T> read(const T* data, float otherwise = 0) const {
    return {data, otherwise};
  }

  template <class F>
  __device__ void for_each(F f) const {
#pragma unroll 4
    for (std::int64_t i = member(); i < length; i += size) f(i);
  }

  template <class T, class F>
  __device__ void write(T* out, F f) const {
    for_each([&](std::int64_t i) { out[i] = T(f(i)); });
  }
};

/// Takes an aligned row of whole packs, a few for each member, and holds it in registers.
struct HoldingTeam : Team<HoldingTeam> {
  static constexpr int pack = 4;
  static constexpr int packs = 4;

  struct Row {
    __device__ float operator[](int i) const { return held[i]; }

    float held[packs * pack];
  };

  template <class T>
  __device__ Row read(const T* data, float otherwise = 0) const {
    Pack<T, pack> loaded[packs];
#pragma unroll
    for (int i = 0; i < packs; ++i) loaded[i] = data && has(i) ? load_pack<pack>(data + start(i)) : Pack<T, pack>{};
    Row row;
#pragma unroll
    for (int i = 0; i < packs * pack; ++i) row.held[i] = data ? float{loaded[i / pack].at[i % pack]} : otherwise;
    return row;
  }

  template <class F>
  __device__ void for_each(F f) const {
#pragma unroll
    for (int i = 0; i < packs * pack; ++i) {
      if (has(i / pack)) f(i);
    }
  }

  template <class T, class F>
  __device__ void write(T* out, F f) const {
#pragma unroll
    for (int i = 0; i < packs; ++i) {
      if (!has(i)) return;
      Pack<float, pack> results;
#pragma unroll
      for (int j = 0; j < pack; ++j) results.at[j] = f(i * pack + j);
      store_pack(out + start(i), narrowed<T>(results));
    }
  }

 private:
  __device__ int start(int i) const { return (i * size + member()) * pack; }
  __device__ bool has(int i) const { return start(i) < static_cast<int>(length); }
};

}  // namespace kindling::detail::cuda
