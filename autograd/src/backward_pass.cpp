// A node is younger than those behind it, so going through the nodes by falling serial is a topological order. All of a
// pass's bookkeeping is its own, so threads can run passes through shared nodes.

#include "src/backward_pass.hpp"

#include <algorithm>
#include <queue>

#include "kindling/autodiff.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/create.hpp"
#include "src/anomaly.hpp"
#include "src/graph_node.hpp"
#include "src/pieces.hpp"
#include "src/recorded_pass.hpp"

namespace kindling {
namespace detail {
namespace {

class BackwardPass {
 public:
  /// Works towards `targets`, or towards every leaf if there are none.
  BackwardPass(const Tensor& root, std::span<const Edge> targets, const GradOptions& options)
      : targets_(targets), retain_(options.retain_graph || options.create_graph) {
    if (current_recording() != 0) check_recorded_pass(root.raw().edge, targets);
    std::uint64_t oldest = targets.empty() ? 0 : UINT64_MAX;
    for (const Edge& target : targets) oldest = std::min(oldest, GraphNode::of(*target.node).serial);
    find_nodes(GraphNode::of(*root.raw().edge.node), oldest);
    mark_wanted();
  }

  bool reaches(const Edge& edge) { return find(*edge.node) != nullptr; }

  /// The gradients that arrived at the targets, youngest first.
  std::vector<Gradients::Entry> run(const Edge& root, Tensor seed) {
    std::vector<Gradients::Entry> arrived;
    if (Visit* first = find(*root.node); first && first->is_wanted) add(*first, root.output, std::move(seed));
    for (Visit& visit : visits_) {
      if (!visit.pieces.empty()) settle(visit);
      if (visit.gradients.empty()) continue;
      std::vector<Tensor> gradients = std::move(visit.gradients);
      for (int output = 0; output < std::ssize(gradients); ++output) {
        if (!gradients[output].defined()) continue;
        visit.node->run_hooks(output, gradients[output]);
        if (visit.is_target) arrived.push_back({{Ref<Node>(visit.node), output}, gradients[output]});
      }
      if (!hold_back(*visit.node, gradients[0])) propagate(*visit.node, gradients);
    }
    return arrived;
  }

 private:
  struct Visit {
    GraphNode* node;
    bool is_target = false;
    bool is_wanted = false;  ///< it is a target, or a target lies behind it
    std::vector<Tensor> gradients = {};
    std::vector<Piece> pieces = {};  ///< of one output along one axis, and never much more than that output
    std::int64_t length_of_pieces = 0;
  };

  void find_nodes(GraphNode& root, std::uint64_t oldest) {
    const auto older = [](const Node* a, const Node* b) { return a->serial < b->serial; };
    std::priority_queue<Node*, std::vector<Node*>, decltype(older)> frontier(older, {&root});
    while (!frontier.empty() && frontier.top()->serial >= oldest) {
      GraphNode& node = GraphNode::of(*frontier.top());
      while (!frontier.empty() && frontier.top() == &node) frontier.pop();
      visits_.push_back({&node});
      for (const Edge& input : node.inputs) {
        // A compiled result has no age to be ruled out by, and any target may lie behind it.
        if (input && node.serial > oldest) frontier.push(&GraphNode::of(*input.node));
      }
    }
  }

  void mark_wanted() {
    for (const Edge& target : targets_) {
      if (Visit* visit = find(*target.node)) visit->is_target = true;
    }
    for (auto visit = visits_.rbegin(); visit != visits_.rend(); ++visit) {
      const GraphNode& node = *visit->node;
      if (targets_.empty() && node.inputs.empty()) visit->is_target = true;
      visit->is_wanted = targets_.empty() || visit->is_target ||
                         std::ranges::any_of(node.inputs, [&](const Edge& input) { return wanted(input); });
    }
  }

  Visit* find(const Node& node) {
    const auto place =
        std::ranges::partition_point(visits_, [&](const Visit& visit) { return visit.node->serial > node.serial; });
    return place != visits_.end() && place->node == &node ? &*place : nullptr;
  }

  Visit* wanted(const Edge& edge) {
    Visit* visit = edge ? find(*edge.node) : nullptr;
    return visit && visit->is_wanted ? visit : nullptr;
  }

  static void add(Visit& visit, int output, Tensor&& gradient) {
    visit.gradients.resize(visit.node->output_count());
    Tensor& sum = visit.gradients[output];
    if (sum.defined()) gradient = sum + gradient;
    sum = std::move(gradient);
  }

  bool hold_back(GraphNode& node, const Tensor& gradient) {
    const std::optional<GraphNode::Stretch> stretch = node.stretch();
    Visit* whole = stretch ? wanted(node.inputs[0]) : nullptr;
    if (!stretch || !whole) return false;
    const Piece piece{&node, *stretch, gradient};
    std::vector<Piece>& pieces = whole->pieces;
    if (!pieces.empty() && (pieces[0].output() != piece.output() || pieces[0].stretch.axis != stretch->axis))
      settle(*whole);
    pieces.push_back(piece);
    whole->length_of_pieces += stretch->length;
    if (whole->length_of_pieces >= stretch->out_of) settle(*whole);
    return true;
  }

  void settle(Visit& visit) {
    const std::vector<Piece> pieces = std::exchange(visit.pieces, {});
    visit.length_of_pieces = 0;
    Tensor whole = joined(pieces);
    for (const Piece& piece : pieces) {
      if (!whole.defined()) propagate(*piece.slice, {&piece.gradient, 1});
      if (!retain_) piece.slice->mark_released();
    }
    if (whole.defined()) add(visit, pieces[0].output(), std::move(whole));
  }

  void propagate(GraphNode& node, std::span<const Tensor> gradients) {
    SmallVector<Visit*, 3> next;
    SmallVector<bool, 3> is_wanted;
    for (const Edge& input : node.inputs) is_wanted.push_back(next.emplace_back(wanted(input)) != nullptr);
    if (std::ranges::count(is_wanted, true) == 0) return;

    SmallVector<Tensor, 3> results(node.inputs.size());
    {
      // A rule may pass through infinities that it then masks, so only its results are checked.
      const ModeGuard unchecked(&Modes::detect_anomaly, false);
      const Autocast as_saved(DType::f32);
      node.apply(gradients, is_wanted, results, retain_);
    }
    if (thread_modes().detect_anomaly) check_backward(node.name(), gradients, results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (next[i] && results[i].defined()) add(*next[i], node.inputs[i].output, std::move(results[i]));
    }
  }

  std::span<const Edge> targets_;
  bool retain_;
  std::vector<Visit> visits_;  ///< youngest first
};

Tensor seed_for(std::string_view who, const Tensor& root, const GradOptions& options) {
  if (!options.grad_output) {
    if (root.numel() == 1) return ones_like(root);
    fail(who, "the result has shape ", root.shape(), "; reduce it to one element, or give a .grad_output");
  }
  const Tensor& given = *options.grad_output;
  check_usable(who, given.raw());
  if (given.shape() != root.shape())
    fail(who, "grad_output has shape ", given.shape(), ", and the result ", root.shape());
  const Tensor seed = given.cast(root.dtype()).to_device(root.device());
  return options.create_graph ? seed : seed.detach();
}

/// Ties a gradient to the tensors that it is a function of, even if it is a constant one, so that differentiating it
/// again gives zeros rather than an error.
class Dependence final : public GraphNode {
 public:
  explicit Dependence(Edges edges) : GraphNode(Role::interior, std::move(edges)) {}

  static Tensor of(const Tensor& gradient, std::span<const Edge> on) {
    Edges edges{gradient.raw().edge};
    for (const Edge& edge : on) edges.push_back(edge);
    return Tensor(Value(gradient.raw(), {Ref<Node>(new Dependence(std::move(edges))), 0}));
  }

  std::string name() const override { return "grad"; }
  void apply(std::span<const Tensor> gradients, std::span<const bool> /*wanted*/, std::span<Tensor> results,
             bool /*retain*/) override {
    results[0] = gradients[0];
  }
};

}  // namespace

Gradients gradients_of_leaves(const Tensor& root, const GradOptions& options) {
  const ModeGuard tracking(&Modes::no_grad, !options.create_graph);
  std::vector<Gradients::Entry> entries =
      BackwardPass(root, {}, options).run(root.raw().edge, seed_for("backward", root, options));
  std::ranges::reverse(entries);
  for (auto& [key, gradient] : entries) {
    if (options.create_graph) gradient = Dependence::of(gradient, {&key, 1});
  }
  return Gradients(std::move(entries));
}

}  // namespace detail

std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs, const GradOptions& options) {
  constexpr const char* advice =
      " is not tracked; it needs require_grad() or a parameter, on an autodiff() device, outside NoGrad";
  detail::check_usable("grad", output.raw());
  if (!output.requires_grad() && !options.allow_unused) detail::fail("grad", "the output", advice);
  std::vector<detail::Edge> targets;
  for (const Tensor& input : inputs) {
    if (!input.requires_grad()) detail::fail("grad", "input ", targets.size(), advice);
    targets.push_back(input.raw().edge);
  }

  const detail::ModeGuard tracking(&detail::Modes::no_grad, !options.create_graph);
  Gradients arrived;
  if (output.requires_grad() && !inputs.empty()) {
    detail::BackwardPass pass(output, targets, options);
    for (std::size_t i = 0; i < targets.size() && !options.allow_unused; ++i) {
      if (!pass.reaches(targets[i]))
        detail::fail("grad", "the output does not depend on input ", i, "; {.allow_unused = true} gives zeros");
    }
    arrived = Gradients(pass.run(output.raw().edge, detail::seed_for("grad", output, options)));
  }

  std::vector<Tensor> gradients;
  for (const Tensor& input : inputs) {
    const Tensor gradient = arrived.contains(input) ? arrived.at(input) : zeros_like(input);
    gradients.push_back(options.create_graph ? detail::Dependence::of(gradient, targets) : gradient);
  }
  return gradients;
}

}  // namespace kindling
