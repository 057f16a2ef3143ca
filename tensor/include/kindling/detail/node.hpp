#pragma once

#include <cstdint>
#include <functional>

#include "kindling/detail/ref.hpp"

namespace kindling {

class Gradients;
class HookHandle;
class Tensor;
struct GradOptions;

namespace detail {

/// A vertex of the gradient graph, as much of it as a tensor needs to know. `autograd/` supplies the rest.
class Node : public RefCounted {
 public:
  enum class Role : std::uint8_t {
    leaf,       ///< made by `require_grad`
    parameter,  ///< the leaf of a `Parameter`
    interior,   ///< has a history
  };

  Node(std::uint64_t serial, Role role) : serial(serial), role(role) {}

  /// Runs the backward pass from `root`, which is an output of this node.
  virtual Gradients backward(const Tensor& root, const GradOptions& options) = 0;
  virtual HookHandle add_hook(int output, std::function<Tensor(const Tensor&)> hook) = 0;
  virtual bool has_hook(int /*output*/) const { return false; }

  /// Counts up in order of creation, so a node's inputs all have smaller serials than it has.
  const std::uint64_t serial;
  const Role role;
};

/// Where a tracked tensor came from: one output of a node.
struct Edge {
  Ref<Node> node;
  int output = 0;

  explicit operator bool() const { return static_cast<bool>(node); }
  friend bool operator==(const Edge&, const Edge&) = default;
};

/// Marks the results of compiled functions, whose history is gone. Differentiating through it throws.
Node& compiled_result_node();
[[noreturn]] void throw_differentiating_compiled_result();

}  // namespace detail
}  // namespace kindling
