#pragma once

// Between `Gradients` and a plain list of their tensors.

#include <cstddef>
#include <vector>

#include "kindling/gradients.hpp"

namespace kindling::detail {

inline std::vector<Tensor> tensors_of(const Gradients& gradients) {
  std::vector<Tensor> tensors;
  for (const auto& [key, gradient] : gradients) tensors.push_back(gradient);
  return tensors;
}

/// The same keys, with the first so many of `tensors`.
inline Gradients with_tensors(const Gradients& gradients, const std::vector<Tensor>& tensors) {
  std::size_t next = 0;
  return gradients.map([&](const Tensor& /*old*/) { return tensors[next++]; });
}

}  // namespace kindling::detail
