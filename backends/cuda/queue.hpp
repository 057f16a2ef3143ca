#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cuda/failure.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/op_table.hpp"
#include "src/matrix_product.hpp"

namespace kindling::detail::cuda {

class Gpu;

/// Where an op's kernels go, and where their scratch memory comes from. As it is, it launches on the GPU's own stream,
/// and lasts for one op; a `Capture` records into a graph instead.
class Queue {
 public:
  explicit Queue(Gpu& gpu);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Launches any op but a view.
  void run(const Op& op, Inputs inputs, Inputs outputs);

  /// Launches a kernel that calls `await_earlier_kernels`. Its start-up may then overlap with those.
  virtual void launch_awaiting(const void* kernel, dim3 blocks, int threads, void** arguments);

  /// Memory for the kernels of this op that are launched after the call.
  template <class T>
  T* scratch(std::int64_t count) {
    return reinterpret_cast<T*>(scratch_storage(checked_multiply("scratch", count, sizeof(T)))->data);
  }
  Value scratch(const Shape& shape, DType dtype);
  /// A contiguous copy of `x` in scratch memory.
  Value dense_copy(const Value& x);
  /// A counter for the blocks of one kernel. It is 0 at the start, and the kernel must leave it so.
  virtual unsigned* ticket();
  /// A word in which one block leaves a message for the others, on the same terms.
  virtual unsigned long long* mailbox();
  /// What a kernel that writes a cell must find at 0 to go ahead; null for any other.
  const int* guard(bool writes_state) const { return writes_state ? failure.pending : nullptr; }
  /// Whether our own kernels are to multiply floats of this dtype in TF32.
  bool uses_tf32(DType dtype) const;

  Gpu& gpu;
  cudaStream_t stream;
  FailureSink failure;
  int multiprocessors;

 protected:
  virtual StorageRef scratch_storage(std::size_t bytes);
  void launch(const void* kernel, dim3 blocks, int threads, void** arguments, bool starts_early) const;

 private:
  std::vector<StorageRef> held_;
};

// The kernels, a file for each family. Their ops have been checked, and their outputs are not empty.
using Kernel = void(Queue& queue, const Op& op, Inputs inputs, Inputs outputs);

Kernel elementwise;
/// Does a common op on contiguous f32, bf16 or bool tensors, and tells whether it did.
bool map_if_dense(Queue& queue, const Op& op, Inputs inputs, const Value& out);
/// `from` broadcasts and may be a scalar; `to` may be any view.
void copy(Queue& queue, const Value& from, const Value& to, bool writes_state = false);

Kernel arange, random;
Kernel reduce, scan;
Kernel argsort, searchsorted;
Kernel check_all, check_index, gather, scatter;
Kernel pack_bits, unpack_bits, hamming_distance;
Kernel multiply_floats, multiply_integers;
/// Does an f32 product in TF32 if it is small enough to be faster so than in cuBLASLt, and tells whether it did.
bool multiply_if_small(Queue& queue, const MatrixProduct& product);
Kernel cross_entropy;
Kernel softmax, normalize, normalize_columns;
Kernel convolution, pool;
Kernel attention, recurrence;
Kernel sum_of_squares, adam;

}  // namespace kindling::detail::cuda
