#pragma once

#include <string>

#include "kindling/nn/module.hpp"

namespace kindling::nn {

/// A table to print: a row for each module, with its type, the shapes of its own cells, and the number of parameters in
/// and under it. Tied parameters count once.
[[nodiscard]] std::string summary(const Module& model);

}  // namespace kindling::nn
