#include "kindling/nn/losses.hpp"
#include "trial.hpp"

namespace kindling::parity {
namespace {

std::vector<Tensor> for_each_reduction(const std::function<Tensor(Reduction)>& loss) {
  return {loss(Reduction::mean), loss(Reduction::sum), loss(Reduction::none)};
}

}  // namespace

PARITY_CASE(cross_entropy) {
  differentiate([&] { return nn::cross_entropy(floats(0), ints(1)); });
}

PARITY_CASE(cross_entropy_with_every_option) {
  differentiate([&] {
    return for_each_reduction([&](Reduction reduction) {
      return nn::cross_entropy(
          floats(0), ints(1), {.weight = floats(2), .ignore_index = 2, .reduction = reduction, .label_smoothing = 0.2});
    });
  });
}

PARITY_CASE(mse_loss) {
  differentiate([&] {
    return for_each_reduction([&](Reduction reduction) { return nn::mse_loss(floats(0), floats(1), {reduction}); });
  });
}

}  // namespace kindling::parity
