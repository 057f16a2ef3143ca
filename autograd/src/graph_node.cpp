#include "src/graph_node.hpp"

#include <algorithm>
#include <atomic>

#include "kindling/autodiff.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "src/backward_pass.hpp"

namespace kindling {
namespace detail {
namespace {

constinit std::atomic<std::uint64_t> nodes_created{0};
constinit std::atomic<std::uint64_t> nodes_deleted{0};
constinit thread_local TemporaryHooks* temporary_hooks = nullptr;

class Leaf : public GraphNode {
 public:
  explicit Leaf(Role role) : GraphNode(role, {}) {}

  std::string name() const override { return role == Role::parameter ? "parameter" : "leaf"; }
  void apply(std::span<const Tensor> /*gradients*/, std::span<const bool> /*wanted*/, std::span<Tensor> /*results*/,
             bool /*retain*/) override {}
};

/// It outlives recordings, so its hooks can change under a plan.
class ParameterLeaf final : public Leaf {
 public:
  ParameterLeaf() : Leaf(Role::parameter) {}

 protected:
  const Flag* hook_revision() const override { return &revision_; }

 private:
  Flag revision_;
};

}  // namespace

GraphNode::GraphNode(Role role, Edges&& inputs)
    : Node(nodes_created.fetch_add(1, std::memory_order_relaxed) + 1, role), inputs(std::move(inputs)) {}

GraphNode::~GraphNode() { nodes_deleted.fetch_add(1, std::memory_order_release); }

GraphNode& GraphNode::of(Node& node) {
  if (node.serial == 0) throw_differentiating_compiled_result();
  return static_cast<GraphNode&>(node);
}

// Deleting a node lets go of those behind it. They queue up here instead of nesting, so any depth fits the stack.
void GraphNode::dispose() noexcept {
  static constinit thread_local GraphNode* queue = nullptr;
  static constinit thread_local bool deleting = false;
  next_to_delete_ = std::exchange(queue, this);
  if (std::exchange(deleting, true)) return;
  while (queue) delete std::exchange(queue, queue->next_to_delete_);
  deleting = false;
}

Gradients GraphNode::backward(const Tensor& root, const GradOptions& options) {
  return gradients_of_leaves(root, options);
}

void GraphNode::throw_released() const {
  fail("backward", "an earlier pass has already released what ", name(), " saved; ",
       "give that pass {.retain_graph = true}, or compute the result again");
}

void GraphNode::revise_hooks() const {
  const Flag* revision = hook_revision();
  if (!revision) return;
  forbid_while_recording("register_hook", "cannot change the hooks of a parameter", "do that before the call");
  revision->set(revision->get() + 1);
}

HookHandle GraphNode::add_hook(int output, std::function<Tensor(const Tensor&)> hook) {
  revise_hooks();
  const std::lock_guard lock(mutex_);
  const std::weak_ptr added = hooks_.emplace_back(std::make_shared<const Hook>(Hook{output, std::move(hook)}));
  const auto remove = [node = Ref<GraphNode>(this), added] {
    const std::shared_ptr removed = added.lock();
    const std::lock_guard removing(node->mutex_);
    std::erase(node->hooks_, removed);
  };
  if (temporary_hooks) temporary_hooks->removals_.emplace_back(remove);
  return HookHandle([this, remove] {
    revise_hooks();
    remove();
  });
}

bool GraphNode::has_hook(int output) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(hooks_, output, &Hook::output) > 0;
}

void GraphNode::run_hooks(int output, Tensor& gradient) const {
  if (const Flag* revision = hook_revision()) revision->get();
  std::unique_lock lock(mutex_);
  const auto hooks = hooks_;
  lock.unlock();
  for (const auto& hook : hooks) {
    if (hook->output != output) continue;
    const Tensor replacement = hook->call(gradient);
    check_usable("hook", replacement.raw());
    if (replacement.shape() != gradient.shape()) {
      fail("hook", "it returned shape ", replacement.shape(), " for a gradient of shape ", gradient.shape());
    }
    gradient = replacement.cast(gradient.dtype()).to_device(gradient.device());
  }
}

TemporaryHooks::TemporaryHooks() : outer_(std::exchange(temporary_hooks, this)) {}

TemporaryHooks::~TemporaryHooks() {
  temporary_hooks = outer_;
  for (const auto& remove : removals_) remove();
}

Ref<Node> make_leaf(Node::Role role) {
  return Ref<Node>(role == Node::Role::parameter ? new ParameterLeaf : new Leaf(role));
}

bool needs_node(std::span<const Edge> inputs) {
  return std::ranges::any_of(inputs, [](const Edge& edge) { return edge && edge.node->serial != 0; });
}

}  // namespace detail

GraphStats graph_stats() {
  const std::uint64_t deleted = detail::nodes_deleted.load(std::memory_order_acquire);
  const std::uint64_t created = detail::nodes_created.load(std::memory_order_relaxed);
  return {created, created - deleted};
}

}  // namespace kindling
