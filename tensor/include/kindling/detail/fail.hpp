#pragma once

#include <cstdint>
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
    } else if constexpr (std::is_convertible_v<Part, std::int64_t>) {  // a Dim
      text += to_string(Scalar(std::int64_t{part}));
    } else {
      text += to_string(part);
    }
  };
  (append(parts), ...);
  return text;
}

/// Joins the items, or what `project` makes of them, with commas.
template <class Items, class Projection>
std::string listed(const Items& items, const Projection& project) {
  std::string text;
  for (bool is_first = true; const auto& item : items) {
    text += concat(is_first ? "" : ", ", project(item));
    is_first = false;
  }
  return text;
}

template <class Items>
std::string listed(const Items& items) {
  return listed(items, [](const auto& item) { return item; });
}

/// Throws an `Error` that reads "who: parts…".
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view who, const Parts&... parts) {
  throw Error(concat(who, ": ", parts...));
}

}  // namespace kindling::detail
