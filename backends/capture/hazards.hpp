#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace kindling::detail {

/// The memory that one step of a plan touches.
struct Footprint {
  struct Range {
    std::uintptr_t begin, end;
  };

  void read(const void* data, std::size_t bytes) { reads.push_back(range(data, bytes)); }
  void write(const void* data, std::size_t bytes) { writes.push_back(range(data, bytes)); }

  std::vector<Range> reads, writes;

 private:
  static Range range(const void* data, std::size_t bytes) {
    return {reinterpret_cast<std::uintptr_t>(data), reinterpret_cast<std::uintptr_t>(data) + bytes};
  }
};

/// For each step, the earlier ones that it must wait for, so that the rest may run side by side. It goes by addresses,
/// so reuse in the arena and writes in place are covered. A wait that others imply is left out.
std::vector<std::vector<std::size_t>> dependencies(std::span<const Footprint> steps);

}  // namespace kindling::detail
