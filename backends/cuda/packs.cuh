#pragma once

// Neighbouring elements that a thread moves as one. Memory reaches its full speed only with 16 bytes an access.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cuda/tensor_cores.cuh"
#include "src/index_space.hpp"

namespace kindling::detail::cuda {

template <class T>
inline constexpr int pack_size = 16 / sizeof(T);

template <class T, int Size = pack_size<T>>
struct alignas(Size < pack_size<T> ? Size * sizeof(T) : 16) Pack {
  T at[Size];
};

/// Raw memory of that size. As the type of an access it keeps the compiler from splitting that up.
template <std::size_t Bytes>
using Words = std::conditional_t<Bytes % 4 == 0, Pack<unsigned, (Bytes + 3) / 4>,
                                 std::conditional_t<Bytes == 2, std::uint16_t, std::uint8_t>>;

template <int Size, class T>
__device__ Pack<T, Size> load_pack(const T* from) {
  return reinterpret_bits<Pack<T, Size>>(*reinterpret_cast<const Words<Size * sizeof(T)>*>(from));
}

template <class T, int Size>
__device__ void store_pack(T* to, const Pack<T, Size>& pack) {
  *reinterpret_cast<Words<sizeof pack>*>(to) = reinterpret_bits<Words<sizeof pack>>(pack);
}

/// Rounds floats to bf16, in pairs if the GPU can. Any other `T` is `Wide` itself.
template <class T, int Size, class Wide = float>
__device__ Pack<T, Size> narrowed(const Pack<Wide, Size>& wide) {
  Pack<T, Size> pack;
#pragma unroll
  for (int i = 0; i < Size; ++i) {
    if constexpr (has_tensor_cores && sizeof(T) == 2 && Size % 2 == 0) {
      if (i % 2 != 0) continue;
      const unsigned pair = to_bf16_pair(wide.at[i], wide.at[i + 1]);
      memcpy(pack.at + i, &pair, sizeof pair);
    } else {
      pack.at[i] = T(wide.at[i]);
    }
  }
  return pack;
}

/// Whether every one of the addresses is a multiple of `bytes`.
template <class... T>
bool are_aligned(std::size_t bytes, const T*... addresses) {
  return (reinterpret_cast<std::uintptr_t>(addresses) | ...) % bytes == 0;
}

/// Whether the tensor at `place` in the walk is contiguous along the innermost axis, and steps by multiples of `size`
/// along the others.
template <int N>
bool moves_in_packs(const IndexSpace<N>& space, int place, int size) {
  for (int axis = 1; axis < space.rank; ++axis) {
    if (space.strides[place][axis] % size != 0) return false;
  }
  return space.strides[place][0] == 1 && space.sizes[0] % size == 0;
}

/// The walk that takes `size` elements of the innermost axis at a time. Offsets are still in elements.
template <int N>
IndexSpace<N> by_packs(IndexSpace<N> space, int size) {
  space.count /= size;
  space.sizes[0] /= size;
  for (auto& strides : space.strides) strides[0] *= size;
  return space;
}

}  // namespace kindling::detail::cuda
