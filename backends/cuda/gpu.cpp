#include "cuda/gpu.hpp"

#include "cuda/ferry.hpp"
#include "kindling/detail/check_failed.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/op_table.hpp"

namespace kindling::detail::cuda {

int compute_capability(int index) {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index), "cudaDeviceGetAttribute");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index), "cudaDeviceGetAttribute");
  return 10 * major + minor;
}

Gpu::Gpu(int index) : CachingAllocator(concat("cuda:", index)), index_(index), capability_(compute_capability(index)) {
  check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, index), "cudaDeviceGetAttribute");
  cudaFuncAttributes any_kernel{};
  check(cudaFuncGetAttributes(&any_kernel, Ferry().launch_parameters(nullptr, 1).func), "Device::cuda");
  code_version_ = any_kernel.ptxVersion;
  void* memory = nullptr;
  check(cudaMalloc(&memory, 4 * sizeof(unsigned)), "cudaMalloc");
  words_.reset(static_cast<unsigned*>(memory));
  check(cudaMemsetAsync(memory, 0, 4 * sizeof(unsigned), stream()), "cudaMemsetAsync");
  check(cudaHostAlloc(&memory, sizeof(FailureReport), cudaHostAllocMapped), "cudaHostAlloc");
  report_.reset(new (memory) FailureReport{});
  check(cudaHostGetDevicePointer(&memory, report_.get(), 0), "cudaHostGetDevicePointer");
  failure_ = {reinterpret_cast<int*>(words_.get()), static_cast<FailureReport*>(memory)};
}

void Gpu::synchronize() {
  using Cause = FailureReport::Cause;
  check(cudaStreamSynchronize(stream()), "synchronize");
  const std::lock_guard lock(failure_mutex_);
  const Cause cause = report_->cause;
  if (cause == Cause::none) return;
  const FailureReport report = *report_;
  report_->cause = Cause::none;
  check(cudaMemsetAsync(failure_.pending, 0, sizeof(int), stream()), "cudaMemsetAsync");
  if (cause == Cause::message) throw CheckFailed(report.text);
  throw_bad_index(report.text,
                  cause == Cause::signed_index ? Scalar(report.index) : static_cast<std::uint64_t>(report.index),
                  report.size);
}

StorageRef Gpu::zeroed_word() {
  StorageRef word = allocate(sizeof(unsigned long long));
  check(cudaMemsetAsync(word->data, 0, word->bytes, stream()), "cudaMemsetAsync");
  return word;
}

void* Gpu::acquire(std::size_t bytes) {
  const UseDevice use(index_);
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status != cudaErrorMemoryAllocation) check(status, "cudaMalloc");
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess ? memory : nullptr;
}

void Gpu::release(void* memory) noexcept {
  cudaStreamSynchronize(stream());  // Queued work may still use it. A lasting error surfaces at the next checked call.
  cudaFree(memory);
}

}  // namespace kindling::detail::cuda
