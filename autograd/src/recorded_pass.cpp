#include "src/recorded_pass.hpp"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "src/graph_node.hpp"

namespace kindling::detail {
namespace {

bool hides_history(const GraphNode& node) { return node.role == Node::Role::interior && node.inputs.empty(); }

/// Of two stand-ins for histories, either may lie behind the other, whatever their age.
bool may_lie_behind(const GraphNode& target, const GraphNode& hiding) {
  return &target != &hiding && (target.serial < hiding.serial || hides_history(target));
}

}  // namespace

void check_recorded_pass(const Edge& root, std::span<const Edge> targets) {
  Interceptor& recording = *Interceptor::current();
  for (const Edge& target : targets) recording.reach(*target.node);

  std::unordered_set<const Node*> seen{&compiled_result_node()};
  std::vector<Node*> pending{root.node.get()};
  while (!pending.empty()) {
    Node* next = pending.back();
    pending.pop_back();
    if (!next || !seen.insert(next).second) continue;
    const GraphNode& node = GraphNode::of(*next);
    recording.reach(node);
    for (const Edge& input : node.inputs) pending.push_back(input.node.get());

    const auto is_hidden = [&](const Edge& target) { return may_lie_behind(GraphNode::of(*target.node), node); };
    if (hides_history(node) && (targets.empty() || std::ranges::any_of(targets, is_hidden))) {
      fail("backward", "an argument of this compiled function has a history, which cannot be followed from ",
           "inside compile(); detach() the argument, or compute it inside the function");
    }
  }
}

}  // namespace kindling::detail
