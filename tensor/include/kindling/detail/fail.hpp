#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "kindling/error.hpp"
#include "kindling/scalar.hpp"

namespace kindling::detail {

/// Joins text, numbers, and anything with a `to_string`, such as shapes, dtypes and devices.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_convertible_v<Part, std::string_view> || std::is_same_v<Part, char>) {
      text += part;
    } else if constexpr (std::is_arithmetic_v<Part>) {
      text += to_string(Scalar(part));
    } else {
      text += to_string(part);
    }
  };
  (append(parts), ...);
  return text;
}

/// Throws an `Error` that reads "who: parts…".
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view who, const Parts&... parts) {
  throw Error(concat(who, ": ", parts...));
}

}  // namespace kindling::detail
