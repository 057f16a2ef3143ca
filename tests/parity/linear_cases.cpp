#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "trial.hpp"

namespace kindling::parity {

PARITY_CASE(linear) { differentiate(nn::Linear{37, 19}); }

PARITY_CASE(linear_without_bias_over_two_batch_axes) { differentiate(nn::Linear{5, 3, {.bias = false}}); }

PARITY_CASE(linear_function_of_a_vector) {
  differentiate([&] { return nn::linear(floats(0), floats(1), floats(2)); });
}

PARITY_CASE(dropout_in_evaluation) {
  nn::Dropout layer{0.3};
  layer.eval();
  differentiate(layer, [&] { return layer(floats(0)); });
}
PARITY_CASE(dropout_of_everything) { differentiate(nn::Dropout{1}); }

}  // namespace kindling::parity
