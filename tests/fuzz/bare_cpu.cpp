// Stands in for the CPU backend, with no kernels. The real one rounds sizes up and reuses buffers, which would hide
// overruns from AddressSanitizer.

#include <cstring>
#include <memory>
#include <stdexcept>

#include "kindling/detail/hardware.hpp"

namespace kindling {
namespace {

class ExactStorage final : public detail::Storage {
 public:
  explicit ExactStorage(std::size_t size) : memory_(new std::byte[size]) {
    data = memory_.get();
    bytes = size;
  }

 private:
  std::unique_ptr<std::byte[]> memory_;
};

[[noreturn]] void unavailable() { throw std::logic_error("the fuzzers' CPU has memory, and no kernels"); }

class BareCpu final : public detail::Hardware {
 public:
  BareCpu() : detail::Hardware(true) {}

  std::string name() const override { return "cpu"; }
  StorageRef allocate(std::size_t bytes) override { return StorageRef(new ExactStorage(bytes)); }
  void copy(void* to, const void* from, std::size_t bytes, Transfer /*direction*/) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }
  void synchronize() override {}

  void execute(const Op& /*op*/, std::span<const Value> /*inputs*/, std::span<const Value> /*outputs*/) override {
    unavailable();
  }
  bool has_kernel(OpId /*id*/, DType /*dtype*/) const override { unavailable(); }
  std::unique_ptr<detail::Executable> prepare(detail::Schedule& /*schedule*/) override { unavailable(); }
  MemoryStats memory_stats() const override { unavailable(); }
  void reset_peak_memory() override { unavailable(); }
  void empty_cache() override { unavailable(); }
};

}  // namespace

Device Device::cpu() {
  static BareCpu cpu;
  return cpu.device();
}

Device Device::cuda(int /*index*/) { unavailable(); }
int Device::cuda_count() { return 0; }

}  // namespace kindling
