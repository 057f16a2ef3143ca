#include "cuda/timing.hpp"

#include <nvtx3/nvToolsExt.h>

#include <string>

#include "cuda/gpu.hpp"

namespace kindling::detail::cuda {
namespace {

class Event {
 public:
  Event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "cudaEventCreate");
    event_.reset(event);
  }

  void record(const Gpu& gpu) const { check(cudaEventRecord(event_.get(), gpu.stream()), "cudaEventRecord"); }

  KernelLog::Clock::duration since(const Event& earlier) const {
    check(cudaEventSynchronize(event_.get()), "cudaEventSynchronize");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, earlier.event_.get(), event_.get()), "cudaEventElapsedTime");
    return std::chrono::round<KernelLog::Clock::duration>(std::chrono::duration<float, std::milli>(milliseconds));
  }

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() { nvtxRangePop(); }
};

}  // namespace

void time_kernels(Gpu& gpu, std::string_view name, Inputs inputs, Inputs outputs, FunctionRef<void()> launch) {
  const Event before;
  const Event after;
  const KernelLog::Clock::time_point start = KernelLog::Clock::now();
  pause(Queue(gpu));  // so that the kernels are queued by the time the clock starts
  before.record(gpu);
  {
    const NvtxRange range{std::string(name)};
    launch();
  }
  after.record(gpu);
  KernelLog::current->add(name, inputs, outputs, start, after.since(before));
}

}  // namespace kindling::detail::cuda
