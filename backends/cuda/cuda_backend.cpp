#include <map>
#include <mutex>

#include "capture/schedule.hpp"
#include "cuda/gpu.hpp"
#include "cuda/queue.hpp"
#include "cuda/replay.hpp"
#include "cuda/timing.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/hardware.hpp"
#include "kindling/modes.hpp"

namespace kindling {
namespace detail::cuda {
namespace {

class Cuda final : public Hardware, public KernelGenerator {
 public:
  explicit Cuda(int index) : Hardware(false), gpu_(index) {}

  std::string name() const override { return concat("cuda:", gpu_.index()); }
  StorageRef allocate(std::size_t bytes) override { return gpu_.allocate(bytes); }

  void copy(void* to, const void* from, std::size_t bytes, Transfer direction) override {
    const UseDevice use(gpu_.index());
    const bool to_host = direction == Transfer::to_host;
    if (bytes > 0)
      check(cudaMemcpyAsync(to, from, bytes, to_host ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice, gpu_.stream()),
            "cudaMemcpyAsync");
    if (to_host) return gpu_.synchronize();
    // Ordinary memory has been staged by now, but pinned memory is read later, where it lies.
    cudaPointerAttributes source{};
    if (bytes > 0) check(cudaPointerGetAttributes(&source, from), "cudaPointerGetAttributes");
    if (source.type != cudaMemoryTypeUnregistered) check(cudaStreamSynchronize(gpu_.stream()), "cudaStreamSynchronize");
  }

  void synchronize() override {
    const UseDevice use(gpu_.index());
    gpu_.synchronize();
  }

  void execute(const Op& op, Inputs inputs, Inputs outputs) override {
    const UseDevice use(gpu_.index());
    const auto launch = [&] { Queue(gpu_).run(op, inputs, outputs); };
    KernelLog::current ? time_kernels(gpu_, op.name(), inputs, outputs, launch) : launch();
  }
  bool has_kernel(OpId id, DType dtype) const override {
    switch (id) {
      case OpId::matmul:
      case OpId::linear: return true;
      case OpId::softmax:
      case OpId::softmax_gradient:
      case OpId::normalize:
      case OpId::normalize_gradient:
      case OpId::normalize_columns:
      case OpId::convolution:
      case OpId::transposed_convolution:
      case OpId::convolution_weight_gradient:
      case OpId::max_pool:
      case OpId::sum_pool:
      case OpId::attention: return dtype == DType::f32 || dtype == DType::bf16;
      default: return dtype == DType::f32;
    }
  }
  std::unique_ptr<Executable> prepare(Schedule& schedule) override { return make_replay(gpu_, schedule); }
  bool generates_products() const override { return tf32_allowed() && gpu_.capability() >= 80; }

  MemoryStats memory_stats() const override { return gpu_.stats(); }
  void reset_peak_memory() override { gpu_.reset_peak(); }
  void empty_cache() override { gpu_.empty_cache(); }

 private:
  Gpu gpu_;
};

/// What the driver offers, asked once.
struct Survey {
  Survey() {
    const cudaError_t status = cudaGetDeviceCount(&present);
    if (status != cudaSuccess) {
      cudaGetLastError();
      present = 0;
      obstacle = status == cudaErrorInsufficientDriver
                     ? concat("there is no NVIDIA driver, or it is too old for CUDA ", CUDART_VERSION / 1000)
                     : concat("CUDA says: ", cudaGetErrorString(status));
    }
    while (usable < present && compute_capability(usable) >= 75) ++usable;
    if (status == cudaSuccess) {
      obstacle = usable < present ? concat("GPU ", usable,
                                           " is older than compute capability 7.5; hide it with CUDA_VISIBLE_DEVICES")
                                  : concat("this machine has ", present, present == 1 ? " GPU" : " GPUs");
    }
  }

  int present = 0;
  int usable = 0;
  std::string obstacle;  ///< why there are no more
  std::mutex mutex;
  std::map<int, Device> devices;
};

Survey& survey() {
  static Survey& instance = *new Survey;  // never destroyed, like the backends themselves
  return instance;
}

}  // namespace
}  // namespace detail::cuda

int Device::cuda_count() { return detail::cuda::survey().usable; }

Device Device::cuda(int index) {
  auto& survey = detail::cuda::survey();
  if (index < 0 || index >= survey.usable) {
    detail::fail("Device::cuda", "cannot use cuda:", index, ": ", survey.obstacle,
                 "; Device::best() falls back to the cpu");
  }
  const std::lock_guard lock(survey.mutex);
  if (!survey.devices.contains(index)) {
    const detail::cuda::UseDevice use(index);
    survey.devices.emplace(index, Device(std::make_shared<detail::cuda::Cuda>(index)));
  }
  return survey.devices.at(index);
}

}  // namespace kindling
