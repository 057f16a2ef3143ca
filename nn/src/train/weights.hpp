#pragma once

// What a run learns: the model, and whatever among the user's parts belongs with it.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "kindling/checkpoint.hpp"
#include "kindling/train/metrics.hpp"

namespace kindling::train {

/// The model, and those of `parts` that are modules, averages or cells. Metrics and early stopping only keep count.
Checkpoint weights_of(const nn::Module& model, const Checkpoint& parts);

/// Finds the cells that training has spoilt. A finite loss can have a NaN gradient, and neither shows a running
/// statistic or an optimizer's moment that has overflowed.
class FiniteCheck {
 public:
  /// Watches the float cells of the weights and the optimizers among `parts`, but for frozen parameters and the totals
  /// of `metrics`. A cell that holds an infinity now, as a mask does, may go on doing so, and one that holds a NaN
  /// is not watched. Throws if such a cell is a running statistic or an optimizer's.
  FiniteCheck(Checkpoint parts, const Metrics& metrics);

  /// The name of the first cell that is NaN or infinite, or nothing.
  std::string first_fault() const;

 private:
  /// Calls `visit` with the name, the identity and the value of each cell that is watched.
  void for_each(const std::function<void(const std::string&, const void*, const Tensor&)>& visit) const;

  Checkpoint parts_;
  std::set<const void*> unwatched_;
  std::set<const void*> may_be_infinite_;
};

}  // namespace kindling::train
