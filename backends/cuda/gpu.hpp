#pragma once

#include <cstddef>
#include <mutex>

#include "cuda/blas.hpp"
#include "cuda/failure.hpp"
#include "cuda/runtime.hpp"
#include "src/caching_allocator.hpp"

namespace kindling::detail::cuda {

/// As in 75 or 90.
int compute_capability(int index);

/// One GPU and what Kindling keeps on it. All threads queue their work on its one stream, so a buffer may be reused as
/// soon as the host lets go of it.
class Gpu final : public CachingAllocator {
 public:
  /// The GPU must be the current one, as it must for the calls below.
  explicit Gpu(int index);

  /// Waits for the stream, and throws the failure of a kernel if there has been one.
  void synchronize();
  /// A word that is 0 once the work queued so far is done.
  StorageRef zeroed_word();

  int index() const { return index_; }
  int multiprocessors() const { return multiprocessors_; }
  int capability() const { return capability_; }
  /// The compute capability that the built-in kernels which run here were compiled for.
  int code_version() const { return code_version_; }
  cudaStream_t stream() const { return stream_.get(); }
  const FailureSink& failure() const { return failure_; }
  unsigned* eager_ticket() const { return words_.get() + 1; }
  unsigned long long* eager_mailbox() const { return reinterpret_cast<unsigned long long*>(words_.get() + 2); }
  Blas& blas() { return blas_; }

 protected:
  void* acquire(std::size_t bytes) override;
  void release(void* memory) noexcept override;

 private:
  int index_;
  int capability_;
  int multiprocessors_ = 0;
  int code_version_ = 0;
  OwnedStream stream_ = make_stream();
  Owned<unsigned*, cudaFree> words_;  ///< the sticky word, the ticket, and two for the mailbox
  Owned<FailureReport*, cudaFreeHost> report_;
  FailureSink failure_ = {};
  std::mutex failure_mutex_;
  Blas blas_;
};

}  // namespace kindling::detail::cuda
