#pragma once

#include <functional>

#include "capture/graph.hpp"

namespace kindling::detail {

using PackedFunction = std::function<Packed(const Packed&)>;

/// Runs `f` on placeholders for these arguments, and returns what it did. No cell or generator changes.
Graph record(const PackedFunction& f, const Packed& arguments);

/// Throws, naming the first op that differs, unless two recordings of one function are the same.
void check_unchanged(const Graph& first, const Graph& again);

}  // namespace kindling::detail
