#pragma once

#include <string_view>

#include "kindling/detail/fail.hpp"

namespace kindling::nn {

inline double checked_probability(std::string_view who, double p) {
  if (!(p >= 0 && p <= 1)) detail::fail(who, "the probability of dropping is ", p, ", and must be from 0 to 1");
  return p;
}

}  // namespace kindling::nn
