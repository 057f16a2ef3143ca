#pragma once

#include <algorithm>
#include <cstdint>

#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cuda {

/// Shares the blocks of one launch among as many as `Capacity` tensors. A block takes `PerBlock` elements of one.
template <int Capacity, int PerBlock>
struct BlockShares {
  struct Share {
    int tensor;
    std::int64_t first;  ///< the block's first element
  };

  /// An empty tensor gets a block too.
  static unsigned blocks_for(std::int64_t size) {
    return static_cast<unsigned>(std::max<std::int64_t>(ceil_div(size, PerBlock), 1));
  }

  /// Gives the tensor's number.
  int add(std::int64_t size) {
    ends[count] = blocks() + blocks_for(size);
    return count++;
  }
  bool is_full() const { return count == Capacity; }
  unsigned blocks() const { return count > 0 ? ends[count - 1] : 0; }

  __device__ Share own() const {
    int tensor = 0;
    for (int last = count - 1; tensor < last;) {
      const int middle = (tensor + last) / 2;
      blockIdx.x < ends[middle] ? last = middle : tensor = middle + 1;
    }
    return {tensor, std::int64_t{blockIdx.x - (tensor > 0 ? ends[tensor - 1] : 0)} * PerBlock};
  }

  int count = 0;
  unsigned ends[Capacity] = {};
};

}  // namespace kindling::detail::cuda
