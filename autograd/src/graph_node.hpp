#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kindling/detail/node.hpp"
#include "kindling/detail/small_vector.hpp"
#include "kindling/flag.hpp"
#include "kindling/gradients.hpp"

namespace kindling::detail {

using Edges = SmallVector<Edge, 3>;

/// What every node of the graph has: edges to where its inputs came from, and hooks. Tensors own their nodes, and a
/// node owns those behind it.
class GraphNode : public Node {
 public:
  /// Neighbouring positions on an axis that has `out_of` of them.
  struct Stretch {
    int axis;
    std::int64_t start, length, out_of;
  };

  ~GraphNode() override;

  /// Any node but the mark on compiled results is one of these.
  static GraphNode& of(Node& node);

  Gradients backward(const Tensor& root, const GradOptions& options) final;
  HookHandle add_hook(int output, std::function<Tensor(const Tensor&)> hook) final;
  bool has_hook(int output) const final;
  /// Passes the gradient of one output through its hooks.
  void run_hooks(int output, Tensor& gradient) const;

  virtual std::string name() const = 0;
  /// Describes what it keeps for the backward pass.
  virtual std::vector<std::string> saved() const { return {}; }
  virtual std::size_t output_count() const { return 1; }
  /// What it takes of its input, if that is all it does.
  virtual std::optional<Stretch> stretch() const { return std::nullopt; }
  /// For a node with a stretch whose gradient a pass has taken without `apply`: a later `apply` throws.
  virtual void mark_released() {}

  /// Sets `results[i]` to the gradient of input `i` wherever `wanted[i]` holds. An undefined gradient, coming or going,
  /// stands for zeros. Unless `retain` is set, what the node saved is let go, and another call throws.
  virtual void apply(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results,
                     bool retain) = 0;

  /// One for each input; empty where that was not tracked.
  const Edges inputs;

 protected:
  GraphNode(Role role, Edges&& inputs);

  [[noreturn]] void throw_released() const;
  /// Changes with the hooks, if plans must notice that.
  virtual const Flag* hook_revision() const { return nullptr; }

  /// Guards the hooks and what derived nodes save, since threads may share part of a graph.
  mutable std::mutex mutex_;

 private:
  struct Hook {
    int output;
    std::function<Tensor(const Tensor&)> call;
  };

  void dispose() noexcept final;
  void revise_hooks() const;

  std::vector<std::shared_ptr<const Hook>> hooks_;
  GraphNode* next_to_delete_ = nullptr;
};

/// The hooks that its thread registers while one lives are removed when it ends.
class TemporaryHooks {
 public:
  TemporaryHooks();
  TemporaryHooks(const TemporaryHooks&) = delete;
  TemporaryHooks& operator=(const TemporaryHooks&) = delete;
  ~TemporaryHooks();

 private:
  friend class GraphNode;

  std::vector<std::function<void()>> removals_;
  TemporaryHooks* outer_;
};

/// A starting point for gradients. With the role `interior`, it stands in for a history that a recording cannot see.
Ref<Node> make_leaf(Node::Role role);

/// Whether an op on these inputs needs a node. If their only histories are those of compiled results, it needs just the
/// same mark, which keeps sums of such results from growing a graph.
bool needs_node(std::span<const Edge> inputs);

}  // namespace kindling::detail
