#pragma once

#include <vector>

#include "kindling/tensor.hpp"
#include "src/graph_node.hpp"

namespace kindling::detail {

/// The gradient of a slice that takes a stretch of one axis. By the rule it would be put into zeros, so each part of a
/// split would cost as much as the whole. A backward pass holds such pieces back, and joins them.
struct Piece {
  int output() const { return slice->inputs[0].output; }

  GraphNode* slice;
  GraphNode::Stretch stretch;
  Tensor gradient;
};

/// The gradient of the tensor that the pieces are cut from, along one axis. Undefined if they overlap, or are only one.
Tensor joined(std::vector<Piece> pieces);

}  // namespace kindling::detail
