#pragma once

// NVRTC reads this file too.

#include "kindling/half.hpp"

namespace kindling::detail::cuda {

/// Shares the blocks of one launch among as many as `Capacity` tensors. A block takes `PerBlock` elements of one.
template <int Capacity, int PerBlock>
struct BlockShares {
  struct Share {
    int tensor;
    long long first;  ///< the block's first element
  };

  /// An empty tensor gets a block too.
  static KINDLING_HOST_DEVICE unsigned blocks_for(long long size) {
    return size > 0 ? static_cast<unsigned>((size - 1) / PerBlock + 1) : 1;
  }

  /// Gives the tensor's number.
  KINDLING_HOST_DEVICE int add(long long size) {
    ends[count] = blocks() + blocks_for(size);
    return count++;
  }
  KINDLING_HOST_DEVICE bool is_full() const { return count == Capacity; }
  KINDLING_HOST_DEVICE unsigned blocks() const { return count > 0 ? ends[count - 1] : 0; }

  __device__ Share of(unsigned block) const {
    int tensor = 0;
    for (int last = count - 1; tensor < last;) {
      const int middle = (tensor + last) / 2;
      block < ends[middle] ? last = middle : tensor = middle + 1;
    }
    return {tensor, static_cast<long long>(block - (tensor > 0 ? ends[tensor - 1] : 0)) * PerBlock};
  }

  int count = 0;
  unsigned ends[Capacity] = {};
};

}  // namespace kindling::detail::cuda
