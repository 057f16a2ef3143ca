#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace kindling {

class Backend;

/// What the tensors on one piece of hardware occupy. Borrowed and adopted host memory is not counted.
struct MemoryStats {
  std::size_t bytes_in_use = 0;
  std::size_t peak_bytes = 0;     ///< the most in use since the start, or since `reset_peak_memory()`
  std::uint64_t allocations = 0;  ///< buffers handed out so far, whether fresh or from the cache
  std::size_t bytes_cached = 0;   ///< free, and kept for reuse
};

/// Where a tensor lives and who runs its ops: a piece of hardware, or a decorator around another device.
class Device {
 public:
  /// The CPU.
  Device() : Device(cpu()) {}
  /// A device for your own backend. Backends live until the process ends, so no tensor can outlive its own.
  explicit Device(std::shared_ptr<Backend> backend);

  static Device cpu();
  /// Throws, with the reason, if that GPU cannot be used.
  static Device cuda(int index = 0);
  /// `cuda(0)` if it can be used, else the CPU.
  static Device best();
  /// Reads "cpu", "cuda", "cuda:N" or "best".
  static Device parse(std::string_view name);
  /// The number of usable GPUs.
  static int cuda_count();

  /// The device that this one decorates; hardware gives itself.
  Device inner() const;
  /// The device under every decorator.
  Device hardware() const;
  /// Whether the hardware is the CPU, or a GPU.
  bool is_cpu() const;
  bool is_cuda() const { return !is_cpu(); }
  /// Whether `Autodiff` is among this device's decorators.
  bool is_autodiff() const;
  /// "cpu", "cuda:0", "autodiff(cpu)".
  std::string name() const;

  /// Waits for all queued work, and throws the error of an op that failed on the device, if one did.
  void synchronize() const;
  /// Of the hardware under this device.
  MemoryStats memory_stats() const;
  /// Starts `peak_bytes` again from what is in use.
  void reset_peak_memory() const;
  /// Returns the cached memory to the system.
  void empty_cache() const;

  /// What runs its ops.
  Backend& backend() const { return *backend_; }
  friend bool operator==(Device, Device) = default;

 private:
  friend class Backend;
  explicit Device(Backend& backend) : backend_(&backend) {}

  Backend* backend_;
};

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace kindling
