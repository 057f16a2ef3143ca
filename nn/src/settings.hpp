#pragma once

// Checks of the numbers that layers, optimizers and loaders are given. Each returns the number if it passes.

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kindling/detail/fail.hpp"

namespace kindling {

inline double not_negative(std::string_view who, std::string_view setting, double value) {
  if (!(value >= 0 && std::isfinite(value)))
    detail::fail(who, setting, " is ", value, ", and must be finite and not negative");
  return value;
}

inline double positive(std::string_view who, std::string_view setting, double value) {
  if (!(value > 0 && std::isfinite(value)))
    detail::fail(who, setting, " is ", value, ", and must be finite and above 0");
  return value;
}

inline double fraction(std::string_view who, std::string_view setting, double value) {
  if (!(value >= 0 && value <= 1)) detail::fail(who, setting, " is ", value, ", and must be from 0 to 1");
  return value;
}

inline std::int64_t at_least(std::int64_t least, std::string_view who, std::string_view setting, std::int64_t value) {
  if (value < least) detail::fail(who, setting, " is ", value, ", and must be at least ", least);
  return value;
}

}  // namespace kindling
