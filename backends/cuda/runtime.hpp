#pragma once

// Checked calls and owners for the CUDA runtime.

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

namespace kindling::detail::cuda {

/// Throws, naming `what`, unless the call succeeded.
void check(cudaError_t status, const char* what);

/// A failure to destroy has no one to go to, and at exit the runtime may already be gone.
template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

/// A stream that the default stream neither waits for nor holds up.
OwnedStream make_stream();

/// Makes a GPU the thread's current one for a scope.
class UseDevice {
 public:
  explicit UseDevice(int index);
  UseDevice(const UseDevice&) = delete;
  UseDevice& operator=(const UseDevice&) = delete;
  ~UseDevice();

 private:
  int index_;
  int previous_ = 0;
};

}  // namespace kindling::detail::cuda
