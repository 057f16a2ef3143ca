#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace kindling::detail::cuda {

/// The smallest power of two that is at least `count`, or at least `most` if that is less.
inline int team_for(std::int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(count, most))));
}

}  // namespace kindling::detail::cuda
