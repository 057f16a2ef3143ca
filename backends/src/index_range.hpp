#pragma once

#include <cstdint>

#include "src/scalar_functions.hpp"

namespace kindling::detail {

/// The position in [0, size) that `index` names, or -1 if there is none.
template <class T>
KINDLING_HOST_DEVICE std::int64_t position_for(T index, std::int64_t size, bool wrap) {
  const auto position = static_cast<std::uint64_t>(index) + (wrap && scalar::is_negative(index) ? size : 0);
  return position < static_cast<std::uint64_t>(size) ? static_cast<std::int64_t>(position) : -1;
}

}  // namespace kindling::detail
