#pragma once

#include <cstdint>
#include <mutex>

#include "kindling/generator.hpp"
#include "kindling/value.hpp"

namespace kindling::detail {

/// What the copies of a `Generator` share.
struct Stream {
  /// Sets aside so many blocks, and tells where they start.
  Generator::Position reserve(std::uint64_t blocks) {
    const std::lock_guard lock(mutex);
    const Generator::Position start = position;
    position.counter += blocks;
    return start;
  }

  std::mutex mutex;
  Generator::Position position;
  /// The recording during which it was made, if any. To that recording its draws are constants.
  std::uint64_t recording = 0;
};

/// Where in a stream a `random` op starts: at block `counter + skip`. Eagerly the two values are scalars.
struct Draw {
  Value seed;
  Value counter;
  std::uint64_t skip = 0;
};

}  // namespace kindling::detail
