#include "kindling/device.hpp"

#include <charconv>
#include <mutex>
#include <ostream>
#include <vector>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/hardware.hpp"
#include "kindling/detail/interceptor.hpp"

namespace kindling {

Device::Device(std::shared_ptr<Backend> backend) : backend_(backend.get()) {
  if (!backend) detail::fail("Device", "the backend is null");
  struct Registry {
    std::mutex mutex;
    std::vector<std::shared_ptr<Backend>> backends;
  };
  static auto& registry = *new Registry;  // never destroyed, so that static destructors can use tensors
  const std::lock_guard lock(registry.mutex);
  registry.backends.push_back(std::move(backend));
}

Device Device::best() { return cuda_count() > 0 ? cuda(0) : cpu(); }

Device Device::parse(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda(0);
  if (name == "best") return best();
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    int index = 0;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + prefix.size(), last, index);
    if (error == std::errc() && end == last && index >= 0) return cuda(index);
  }
  detail::fail("Device::parse", '"', name, R"(" is no device; use "cpu", "cuda", "cuda:N" or "best")");
}

Device Device::inner() const { return backend_->decorated() ? backend_->decorated()->device() : *this; }
Device Device::hardware() const { return backend_->hardware().device(); }
bool Device::is_cpu() const { return backend_->hardware().is_host(); }
bool Device::is_autodiff() const { return backend_->is_autodiff(); }
std::string Device::name() const { return backend_->name(); }

void Device::synchronize() const {
  detail::forbid_while_recording("synchronize", "cannot wait for the device", "call it after the compiled function");
  backend_->synchronize();
}

MemoryStats Device::memory_stats() const { return backend_->hardware().memory_stats(); }
void Device::reset_peak_memory() const { backend_->hardware().reset_peak_memory(); }
void Device::empty_cache() const { backend_->hardware().empty_cache(); }

std::string to_string(Device device) { return device.name(); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

}  // namespace kindling
