#pragma once

#include "kindling/detail/node.hpp"

namespace kindling::detail {

/// What `compile` needs to know of a node, beyond what a tensor does. Any node but the mark on compiled results is one.
class HookableNode : public Node {
 public:
  using Node::Node;

  virtual bool has_hook(int output) const = 0;
};

}  // namespace kindling::detail
