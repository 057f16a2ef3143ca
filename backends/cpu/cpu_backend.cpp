#include <cstring>

#include "capture/schedule.hpp"
#include "cpu/fused_kernel.hpp"
#include "cpu/memory.hpp"
#include "cpu/ops.hpp"
#include "kindling/custom_op.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/hardware.hpp"
#include "src/copies.hpp"
#include "src/kernel_log.hpp"

namespace kindling {
namespace detail::cpu {
namespace {

void custom(const Op& op, Inputs inputs, Inputs outputs) {
  const auto& kernel = op.get<attr::Custom>().definition->cpu;
  if (!kernel) fail(op.name(), "this CustomOp has no cpu kernel; give it one, or move its inputs to a GPU");
  kernel({op, inputs, outputs, nullptr});
}

Kernel* kernel_for(OpId id) {
  switch (id) {
    case OpId::arange: return arange;
    case OpId::random: return random;
    case OpId::sum:
    case OpId::mean:
    case OpId::prod:
    case OpId::amax:
    case OpId::amin:
    case OpId::argmax:
    case OpId::argmin: return reduce;
    case OpId::cumsum:
    case OpId::cumprod: return scan;
    case OpId::argsort: return argsort;
    case OpId::searchsorted: return searchsorted;
    case OpId::check: return check;
    case OpId::check_index: return check_index;
    case OpId::gather: return gather;
    case OpId::scatter:
    case OpId::scatter_add: return scatter;
    case OpId::pack_bits: return pack_bits;
    case OpId::unpack_bits: return unpack_bits;
    case OpId::hamming_distance: return hamming_distance;
    case OpId::matmul:
    case OpId::linear: return matmul;
    case OpId::softmax:
    case OpId::softmax_gradient: return softmax;
    case OpId::normalize:
    case OpId::normalize_gradient: return normalize;
    case OpId::cross_entropy: return cross_entropy;
    case OpId::sum_of_squares: return sum_of_squares;
    case OpId::adam: return adam;
    case OpId::normalize_columns:
    case OpId::normalize_columns_gradient: return normalize_columns;
    case OpId::convolution:
    case OpId::transposed_convolution:
    case OpId::convolution_weight_gradient: return convolution;
    case OpId::max_pool:
    case OpId::max_pool_gradient:
    case OpId::sum_pool:
    case OpId::sum_pool_gradient: return pool;
    case OpId::attention:
    case OpId::attention_gradient: return attention;
    case OpId::recurrence:
    case OpId::recurrence_gradient: return recurrence;
    case OpId::custom: return custom;
    default:
      if (info(id).family != Family::elementwise) fail(info(id).name, "this op has no CPU kernel");
      return elementwise;
  }
}

void run_kernel(const Op& op, Inputs inputs, Inputs outputs) {
  const auto copy = [](const Value& from, const Value& to, bool /*is_write*/) { cpu::copy(from, to); };
  if (!run_copies(op, inputs, outputs, false, copy)) kernel_for(op.id)(op, inputs, outputs);
}

/// A schedule's values already point at their memory, so replaying is calling the kernels in order.
class Replay final : public Executable {
 public:
  explicit Replay(const Schedule& schedule) : instructions_(schedule.instructions) {
    for (const Instruction& step : instructions_)
      fused_.push_back(step.fusion ? std::make_unique<FusedKernel>(step) : nullptr);
  }

  void run() override {
    KernelLog* log = KernelLog::current;
    for (std::size_t i = 0; i < instructions_.size(); ++i) {
      const Instruction& step = instructions_[i];
      const auto kernel = [&] { fused_[i] ? fused_[i]->run() : run_kernel(step.op, step.inputs, step.outputs); };
      log ? log->time(name_of(step), step.inputs, step.outputs, kernel) : kernel();
    }
  }

 private:
  const std::vector<Instruction>& instructions_;
  std::vector<std::unique_ptr<FusedKernel>> fused_;
};

class Cpu final : public Hardware {
 public:
  Cpu() : Hardware(true) {}

  std::string name() const override { return "cpu"; }
  StorageRef allocate(std::size_t bytes) override { return tensor_memory().allocate(bytes); }
  void copy(void* to, const void* from, std::size_t bytes, Transfer /*direction*/) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }
  void synchronize() override {}

  void execute(const Op& op, Inputs inputs, Inputs outputs) override {
    const auto kernel = [&] { run_kernel(op, inputs, outputs); };
    KernelLog::current ? KernelLog::current->time(op.name(), inputs, outputs, kernel) : kernel();
  }
  bool has_kernel(OpId id, DType dtype) const override {
    return dtype == DType::f32 || (dtype == DType::f64 && id == OpId::linear);
  }
  std::unique_ptr<Executable> prepare(Schedule& schedule) override { return std::make_unique<Replay>(schedule); }

  int thread_count() const override { return get_num_threads(); }

  MemoryStats memory_stats() const override { return tensor_memory().stats(); }
  void reset_peak_memory() override { tensor_memory().reset_peak(); }
  void empty_cache() override {
    tensor_memory().empty_cache();
    working_memory().empty_cache();
  }
};

}  // namespace
}  // namespace detail::cpu

Device Device::cpu() {
  static const Device device(std::make_shared<detail::cpu::Cpu>());
  return device;
}

}  // namespace kindling
