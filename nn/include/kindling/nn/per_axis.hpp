#pragma once

#include <initializer_list>
#include <type_traits>
#include <vector>

namespace kindling::nn {

/// One value for all the spatial axes, or one for each in braces.
template <class T>
struct PerAxis {
  PerAxis() = default;
  template <class N>
    requires std::is_convertible_v<N, T>
  PerAxis(N for_all) : values(1, for_all) {}
  PerAxis(std::initializer_list<T> for_each) : values(for_each) {}

  std::vector<T> values;
};

}  // namespace kindling::nn
