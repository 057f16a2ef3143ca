#include "kindling/nn/norms.hpp"
#include "kindling/nn/softmax.hpp"
#include "trial.hpp"

namespace kindling::parity {

PARITY_CASE(softmax_over_a_middle_axis) { differentiate(nn::Softmax{1}); }
PARITY_CASE(log_softmax_of_long_rows) { differentiate(nn::LogSoftmax{-1}); }

PARITY_CASE(layer_norm) { differentiate(nn::LayerNorm{37}); }
PARITY_CASE(layer_norm_of_two_axes_without_bias) { differentiate(nn::LayerNorm{{3, 5}, {.eps = 0.1, .bias = false}}); }
PARITY_CASE(layer_norm_without_weights) { differentiate(nn::LayerNorm{7, {.elementwise_affine = false}}); }

PARITY_CASE(rms_norm) { differentiate(nn::RMSNorm{37}); }
PARITY_CASE(rms_norm_of_two_axes) { differentiate(nn::RMSNorm{{3, 5}, {.eps = 0.1}}); }

}  // namespace kindling::parity
