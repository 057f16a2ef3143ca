#pragma once

// This program has an `operator new` of its own, which counts and can be made to fail.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>

#include "kindling/device.hpp"

namespace kindling::test {

enum class Pool : std::uint8_t {
  buffers,  ///< of tensors and kernels, on every device. Running out throws `OutOfMemory`
  heap,     ///< `operator new`, on every thread. Running out throws `std::bad_alloc` or `OutOfMemory`
};

/// Runs `action`, and refuses it every allocation from `pool` after the first `granted`. Tells whether it threw for
/// lack of memory. Any other exception passes through.
bool runs_short(Pool pool, std::int64_t granted, const std::function<void()>& action);

/// All that is in use, once the caches have been given back.
struct Footprint {
  explicit Footprint(Device device);

  bool operator==(const Footprint&) const = default;

  std::size_t on_device = 0, on_host = 0, on_heap = 0;
  std::uint64_t nodes = 0;
};

std::ostream& operator<<(std::ostream& out, const Footprint& footprint);

}  // namespace kindling::test
