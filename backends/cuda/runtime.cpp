#include "cuda/runtime.hpp"

#include "kindling/detail/fail.hpp"

namespace kindling::detail::cuda {

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise the next launch would be blamed for it too.
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(concat("out of memory: CUDA has none left for ", what));
  fail(what, "CUDA failed: ", cudaGetErrorString(status));
}

OwnedStream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  return OwnedStream(stream);
}

UseDevice::UseDevice(int index) : index_(index) {
  check(cudaGetDevice(&previous_), "cudaGetDevice");
  if (previous_ != index_) check(cudaSetDevice(index_), "cudaSetDevice");
}

UseDevice::~UseDevice() {
  if (previous_ != index_) cudaSetDevice(previous_);
}

}  // namespace kindling::detail::cuda
