#pragma once

#include <functional>
#include <vector>

#include "kindling/compile.hpp"
#include "kindling/train/fit.hpp"

namespace kindling::train {

/// The message of the `check` that fails in a training step if its loss is not finite. It has then not changed the
/// weights, and on a GPU neither have the steps that were queued after it.
inline constexpr char loss_is_not_finite[] = "the loss is NaN or infinite";

/// What `fit` does with one batch. Both add to the mean loss.
struct Steps {
  using Step = std::function<void(const std::vector<Value>& batch)>;

  Step train;
  Step validate;
  /// The compiled functions that they call.
  std::vector<detail::CompiledFunction> compiled;
};

/// The arguments must outlive the result. The loss may use only the parameters of `saved`.
Steps make_steps(optim::Optimizer& optimizer, const detail::BatchLoss& loss, Mean& mean_loss, const Checkpoint& saved,
                 const FitOptions& options);

}  // namespace kindling::train
