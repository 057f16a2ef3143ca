#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cuda/failure.hpp"
#include "kindling/detail/op_table.hpp"

namespace kindling::detail::cuda {

class Gpu;

/// Where an op's kernels go: onto the GPU's own stream, or into a graph that is being captured. It owns their scratch
/// memory, so an eager op's queue lasts for that op, and a graph's for as long as the graph.
class Queue {
 public:
  explicit Queue(Gpu& gpu, cudaStream_t capturing = nullptr);

  /// Runs or records any op but a view.
  void run(const Op& op, Inputs inputs, Inputs outputs);

  template <class T>
  T* scratch(std::int64_t count) {
    return reinterpret_cast<T*>(scratch_storage(count, sizeof(T))->data);
  }
  /// A contiguous copy of `x` in scratch memory.
  Value dense_copy(const Value& x);
  /// A counter for the blocks of one kernel. It is 0 at the start, and the kernel must leave it so.
  unsigned* ticket();
  /// What a kernel that writes a cell must find at 0 to go ahead; null for any other.
  const int* guard(bool writes_state) const { return writes_state ? failure.pending : nullptr; }

  Gpu& gpu;
  cudaStream_t stream;
  FailureSink failure;
  int multiprocessors;

 private:
  const StorageRef& scratch_storage(std::int64_t count, std::size_t element_bytes);

  bool is_capturing_;
  std::vector<StorageRef> held_;
};

// The kernels, a file for each family. Their ops have been checked, and their outputs are not empty.
using Kernel = void(Queue& queue, const Op& op, Inputs inputs, Inputs outputs);

Kernel elementwise;
/// `from` broadcasts and may be a scalar; `to` may be any view.
void copy(Queue& queue, const Value& from, const Value& to, bool writes_state = false);

Kernel arange, random;
Kernel reduce, scan;
Kernel argsort, searchsorted;
Kernel check_all, check_index, gather, scatter;
Kernel pack_bits, unpack_bits, hamming_distance;
Kernel multiply_floats, multiply_integers;
Kernel cross_entropy;
Kernel adam;

}  // namespace kindling::detail::cuda
