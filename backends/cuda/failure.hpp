#pragma once

// A kernel cannot throw, and a trap would kill the context. So the first to fail sets a sticky word on the device,
// which suppresses all later writes to cells, and describes the failure in host memory, for the next synchronize to
// throw.

#include <cstdint>

namespace kindling::detail::cuda {

struct FailureReport {
  enum class Cause : int { none, message, signed_index, unsigned_index };

  const char* text;  ///< the message, or whom to blame for the index; a host address
  std::int64_t index;
  std::int64_t size;
  volatile Cause cause;  ///< written last
};

struct FailureSink {
  int* pending;
  FailureReport* report;

#ifdef __CUDACC__
  __device__ void fail(FailureReport::Cause cause, const char* text, std::int64_t index = 0,
                       std::int64_t size = 0) const {
    if (atomicCAS(pending, 0, 1) != 0) return;
    report->text = text;
    report->index = index;
    report->size = size;
    __threadfence_system();
    report->cause = cause;
  }
#endif
};

}  // namespace kindling::detail::cuda
