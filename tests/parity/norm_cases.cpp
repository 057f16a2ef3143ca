#include "kindling/nn/batch_norm.hpp"
#include "kindling/nn/norms.hpp"
#include "kindling/nn/softmax.hpp"
#include "trial.hpp"

namespace kindling::parity {
namespace {

nn::BatchNorm2d evaluating(nn::BatchNorm2d norm) {
  norm.eval();
  return norm;
}

}  // namespace

PARITY_CASE(softmax_over_a_middle_axis) { differentiate(nn::Softmax{1}); }
PARITY_CASE(log_softmax_of_long_rows) { differentiate(nn::LogSoftmax{-1}); }

PARITY_CASE(layer_norm) { differentiate(nn::LayerNorm{37}); }
PARITY_CASE(layer_norm_of_two_axes_without_bias) { differentiate(nn::LayerNorm{{3, 5}, {.eps = 0.1, .bias = false}}); }
PARITY_CASE(layer_norm_without_weights) { differentiate(nn::LayerNorm{7, {.elementwise_affine = false}}); }

PARITY_CASE(rms_norm) { differentiate(nn::RMSNorm{37}); }
PARITY_CASE(rms_norm_of_two_axes) { differentiate(nn::RMSNorm{{3, 5}, {.eps = 0.1}}); }

PARITY_CASE(batch_norm1d) { differentiate(nn::BatchNorm1d{5}); }
PARITY_CASE(batch_norm1d_with_a_cumulative_average) { differentiate(nn::BatchNorm1d{5, {0.1, std::nullopt, false}}); }
PARITY_CASE(batch_norm2d) { differentiate(nn::BatchNorm2d{3, {.momentum = 0.3}}); }
PARITY_CASE(batch_norm2d_in_evaluation) { differentiate(evaluating(nn::BatchNorm2d{3})); }
PARITY_CASE(batch_norm2d_without_running_statistics) {
  differentiate(evaluating(nn::BatchNorm2d{3, {.track_running_stats = false}}));
}

PARITY_CASE(group_norm) { differentiate(nn::GroupNorm{2, 6}); }
PARITY_CASE(group_norm_without_weights) { differentiate(nn::GroupNorm{3, 12, {.eps = 0.1, .affine = false}}); }

}  // namespace kindling::parity
