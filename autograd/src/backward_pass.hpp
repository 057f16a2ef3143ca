#pragma once

#include "kindling/gradients.hpp"

namespace kindling::detail {

/// `root.backward(options)`.
Gradients gradients_of_leaves(const Tensor& root, const GradOptions& options);

}  // namespace kindling::detail
