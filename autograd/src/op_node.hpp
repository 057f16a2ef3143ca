#pragma once

#include <cstddef>
#include <memory>

#include "kindling/detail/op_table.hpp"
#include "src/graph_node.hpp"

namespace kindling::detail {

/// An op's inputs and then its outputs, with no histories, so that a node never owns itself. Those that its rules do
/// not use keep their layout but not their storage.
using SavedValues = SmallVector<Value, 3>;

/// All that an op node holds but the elements. Two runs of one function make nodes with equal outlines.
struct Outline {
  Op op;
  SmallVector<bool, 3> tracked;  ///< by input
  SavedValues values;            ///< with no storage

  bool operator==(const Outline& other) const;
};

/// Somewhere else for a node's saved values to come from.
class SavedSource {
 public:
  SavedSource() = default;
  SavedSource(const SavedSource&) = delete;
  SavedSource& operator=(const SavedSource&) = delete;
  virtual ~SavedSource() = default;

  virtual SavedValues take(std::size_t number) = 0;
};

/// The node of one op, which differentiates it by the op's rules.
class OpNode final : public GraphNode {
 public:
  OpNode(Backend& backend, const Op& op, Edges&& edges, Inputs inputs, Inputs outputs);

  /// Their memory is kept for the next step's graph, since `malloc` would give it back to the system.
  static void* operator new(std::size_t bytes);
  static void operator delete(void* memory) noexcept;

  std::string name() const override { return std::string(op_.name()); }
  std::vector<std::string> saved() const override;
  std::size_t output_count() const override { return output_count_; }
  std::optional<Stretch> stretch() const override;
  void mark_released() override;
  void apply(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results,
             bool retain) override;

  SavedValues saved_values() const;
  Outline outline() const;
  /// Lets go of the saved elements. When they are needed, `source` supplies them under this number.
  void defer_to(std::shared_ptr<SavedSource> source, std::size_t number);

 private:
  Op op_;
  std::size_t output_count_;
  SavedValues saved_;
  bool released_ = false;
  std::shared_ptr<SavedSource> source_;
  std::size_t number_ = 0;
};

/// Gives the float outputs of an op that `backend` ran a node.
void attach_node(Backend& backend, const Op& op, Inputs inputs, Values& outputs);

/// While one lives, it collects the op nodes that its thread makes, and hides them from any collector outside it.
class NodeCollector {
 public:
  NodeCollector();
  NodeCollector(const NodeCollector&) = delete;
  NodeCollector& operator=(const NodeCollector&) = delete;
  ~NodeCollector();

  std::vector<Ref<OpNode>> nodes;

 private:
  NodeCollector* outer_;
};

}  // namespace kindling::detail
