#include "capture/stand_ins.hpp"

#include "kindling/backend.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail {

bool stands_for_itself(const Edge& edge) {
  return edge.node->role == Node::Role::parameter || edge.node.get() == &compiled_result_node();
}

int first_with_edge(const Packed& packed, const Edge& edge) {
  for (int i = 0; edge && i < static_cast<int>(packed.values.size()); ++i) {
    if (packed.values[i].edge == edge) return i;
  }
  return -1;
}

Packed stand_ins(Graph& graph, const Packed& arguments) {
  Packed result = arguments;
  // Leaves come first: a backward pass takes only older nodes to lie behind one whose history it cannot see.
  for (const Node::Role role : {Node::Role::leaf, Node::Role::interior}) {
    for (std::size_t i = 0; i < arguments.values.size(); ++i) {
      const Value& real = arguments.values[i];
      if (!real.edge || real.edge.node->role != role || stands_for_itself(real.edge)) continue;
      const auto first = static_cast<std::size_t>(first_with_edge(arguments, real.edge));
      result.values[i].edge = first < i ? result.values[first].edge : Edge{real.backend->new_leaf(role), 0};
    }
  }
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    Value& x = result.values[i];
    if (x.defined()) x = {graph.add_placeholder(x.shape, x.dtype, x.backend, Placeholder::Source::argument, i), x.edge};
    graph.arguments.push_back(x);
  }
  for (Edge& key : result.keys) {
    if (const int first = first_with_edge(arguments, key); first >= 0) key = result.values[first].edge;
  }
  return result;
}

void check_stand_ins(const Graph& recorded, const Packed& arguments) {
  for (std::size_t i = 0; i < arguments.values.size(); ++i) {
    const Edge& real = arguments.values[i].edge;
    if (!real || stands_for_itself(real)) continue;
    if (recorded.reached.contains(real.node->serial)) {
      fail("compile", "the function differentiates through a tracked tensor that it both captures and gets as an ",
           "argument; use it in only one of those ways, or make it a Parameter");
    }
    if (recorded.reached.contains(recorded.arguments[i].edge.node->serial) && real.node->has_hook(real.output)) {
      fail("compile", "the function differentiates through an argument that has a hook, which a plan cannot run; ",
           "register the hook inside the function, or make the tensor a Parameter");
    }
  }
}

}  // namespace kindling::detail
