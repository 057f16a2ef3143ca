#pragma once

#include <span>

#include "kindling/detail/node.hpp"

namespace kindling::detail {

/// Precedes a backward pass inside `compile`, where arguments have stand-ins for their nodes. It throws if one of the
/// `targets` (any leaf, if there are none) may lie in an argument's history, and shows the recording every node that
/// the pass could come to.
void check_recorded_pass(const Edge& root, std::span<const Edge> targets);

}  // namespace kindling::detail
