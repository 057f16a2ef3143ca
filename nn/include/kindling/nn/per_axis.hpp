#pragma once

#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <vector>

namespace kindling::nn {

/// One value for all the spatial axes, or one for each, in braces or in a range such as a `Shape`.
template <class T>
struct PerAxis {
  PerAxis() = default;
  template <class N>
    requires std::is_convertible_v<N, T>
  PerAxis(N for_all) : values(1, for_all) {}
  PerAxis(std::initializer_list<T> for_each) : values(for_each) {}
  template <class Range>
    requires requires(const Range& range) { T(*range.begin()); } && (!std::is_convertible_v<Range, std::string_view>)
  PerAxis(const Range& for_each) : values(for_each.begin(), for_each.end()) {}

  std::vector<T> values;
};

}  // namespace kindling::nn
