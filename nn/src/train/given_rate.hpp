#pragma once

// A saved run has its rate, which `ReduceLROnPlateau` may have lowered. So has the program that resumes it, which its
// user may have changed since. To tell the two cases apart, the run remembers which rates its programs came with.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kindling/optim/optimizer.hpp"
#include "src/train/numbers.hpp"

namespace kindling::train {

/// An optimizer's rate from before a run was loaded into it.
class GivenRate {
 public:
  explicit GivenRate(const optim::Optimizer& optimizer) : optimizer_(optimizer), given_(word_for(optimizer)) {
    for (const auto& [name, state] : optimizer.named_states()) {
      if (name == "lr" || name == "schedule_is_on") cells_.emplace_back(state, state.read());
    }
  }

  /// Puts the given rate back if it is neither the loaded one nor among the words of `known`, and then returns the rate
  /// that it replaced. Adds the given rate to `known`, which forgets the others if it was put back.
  std::optional<double> settle(std::string& known) const {
    if (known.find(given_) != std::string::npos) return std::nullopt;
    if (word_for(optimizer_) == given_) {
      known += given_;
      return std::nullopt;
    }
    const double replaced = optimizer_.lr();
    for (const auto& [state, value] : cells_) state.write(value);
    known = given_;
    return replaced;
  }

 private:
  /// A schedule needs no value: it comes from the program in any case.
  static std::string word_for(const optim::Optimizer& optimizer) {
    for (const auto& [name, state] : optimizer.named_states()) {
      if (name == "schedule_is_on" && BoolTensor(state.read()).item()) return "[schedule]";
    }
    return '[' + exact(optimizer.lr()) + ']';
  }

  const optim::Optimizer& optimizer_;
  std::string given_;
  std::vector<std::pair<AnyState, Value>> cells_;
};

}  // namespace kindling::train
