#include <map>

#include "kindling/autodiff.hpp"
#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "src/graph_node.hpp"

namespace kindling {
namespace {

/// A user's name stays text inside a quoted label. Graphviz would read a file with broken UTF-8 as Latin-1, and would
/// copy U+FFFE and U+FFFF into an SVG, where XML forbids them.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : detail::printable(text)) {
    if (letter == '"' || letter == '\\') safe += '\\';
    safe += letter == '&' ? "&amp;" : std::string(1, letter);
    if (safe.ends_with("\uFFFE") || safe.ends_with("\uFFFF")) safe.replace(safe.size() - 3, 3, "\uFFFD");
  }
  return safe;
}

}  // namespace

std::string to_dot(const Tensor& root) {
  std::vector<detail::Node*> nodes;
  std::map<const detail::Node*, std::size_t> numbers;
  const auto number_of = [&](const detail::Edge& edge) {
    const auto [place, is_new] = numbers.try_emplace(edge.node.get(), nodes.size());
    if (is_new) nodes.push_back(edge.node.get());
    return place->second;
  };
  if (root.requires_grad()) number_of(root.raw().edge);

  std::string dot = "digraph gradients {\n  node [shape=box];\n";
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] == &detail::compiled_result_node()) {
      dot += detail::concat("  n", i, " [label=\"compiled result\", style=dashed];\n");
      continue;
    }
    const detail::GraphNode& node = detail::GraphNode::of(*nodes[i]);
    std::string label = escaped(node.name());
    for (const std::string& saved : node.saved()) label += "\\nsaved " + saved;
    dot += detail::concat("  n", i, " [label=\"", label, node.inputs.empty() ? "\", shape=ellipse];\n" : "\"];\n");
    for (const detail::Edge& input : node.inputs) {
      if (input) dot += detail::concat("  n", number_of(input), " -> n", i, ";\n");
    }
  }
  return dot + "}\n";
}

}  // namespace kindling
