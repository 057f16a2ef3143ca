#include "src/rule.hpp"

#include <algorithm>
#include <array>

namespace kindling::detail {

const Partial& partial_for(OpId id, std::size_t input) {
  static const auto by_op = [] {
    std::array<Rule, op_count> rules{};
    for (const auto family : {elementwise_rules(), shape_rules(), reduction_rules(), layer_rules()}) {
      for (const Rule& rule : family) rules[static_cast<std::size_t>(rule.id)] = rule;
    }
    return rules;
  }();
  const auto& partials = by_op[static_cast<std::size_t>(id)].partials;
  return partials[std::min(input, std::size(partials) - 1)];
}

}  // namespace kindling::detail
