#pragma once

// A recording sees a placeholder for each argument, and for a tracked one a node with no history and no hooks, so that
// its plan serves any other.

#include "capture/graph.hpp"

namespace kindling::detail {

/// Whether a recording sees this node itself. A parameter stays itself, since the function may also reach it by other
/// ways, and so does the mark on compiled results.
bool stands_for_itself(const Edge& edge);

/// The position of the first tensor in `packed` that has this history; -1 if there is none.
int first_with_edge(const Packed& packed, const Edge& edge);

/// What a recording sees of these arguments. It fills `graph.arguments`.
Packed stand_ins(Graph& graph, const Packed& arguments);

/// Throws if the recording's backward passes would have gone otherwise with these arguments than with their stand-ins.
void check_stand_ins(const Graph& recorded, const Packed& arguments);

}  // namespace kindling::detail
