#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace kindling::detail::cuda {

/// The arguments of a kernel that copies a few buffers at once. A graph's addresses are frozen, so these kernels carry
/// each call's arguments in and its results out, and change between calls so that other nodes need not.
struct Ferry {
  static constexpr int capacity = 8;

  struct Load {
    std::byte* to;
    const std::byte* from;  ///< null if the load is the two words themselves
    std::size_t bytes;
    std::uint64_t words[2];

    bool operator==(const Load&) const = default;
  };

  /// How to launch it. `argument` must point at a pointer to this.
  cudaKernelNodeParams launch_parameters(void** argument, int multiprocessors) const;

  bool operator==(const Ferry&) const = default;

  Load loads[capacity] = {};
  int count = 0;
};

}  // namespace kindling::detail::cuda
