#pragma once

#include <utility>

#include "kindling/tensor.hpp"

namespace kindling::detail {

/// Runs an elementwise op whose result is a `Result`, and uses up the operands.
template <class Result, class... Operands>
Result apply(OpId id, Operands&&... operands) {
  return Result(elementwise(id, std::move(operands)...));  // NOLINT(bugprone-move-forwarding-reference)
}

}  // namespace kindling::detail
