#include "kindling/nn/convolution.hpp"
#include "kindling/nn/pooling.hpp"
#include "trial.hpp"

namespace kindling::parity {

PARITY_CASE(conv1d) { differentiate(nn::Conv1d{4, 6, 3, {.stride = 2, .padding = 2, .dilation = 2, .groups = 2}}); }
PARITY_CASE(conv1d_unbatched_and_circular) {
  differentiate(nn::Conv1d{2, 3, 4, {.padding = 2, .padding_mode = PadMode::circular}});
}
PARITY_CASE(conv2d) { differentiate(nn::Conv2d{3, 5, 3}); }
PARITY_CASE(conv2d_with_every_option) { differentiate(nn::Conv2d{6, 9, {2, 3}, {{2, 1}, {1, 2}, {3, 2}, 3, false}}); }
PARITY_CASE(conv2d_same) { differentiate(nn::Conv2d{2, 3, {3, 5}, {.padding = "same", .dilation = {2, 1}}}); }
PARITY_CASE(conv2d_same_reflected_and_even) {
  differentiate(nn::Conv2d{2, 3, {4, 2}, {.padding = "same", .padding_mode = PadMode::reflect}});
}
PARITY_CASE(conv_transpose1d) { differentiate(nn::ConvTranspose1d{4, 6, 3, {3, 2, 1, 2, true, 2}}); }
PARITY_CASE(conv_transpose2d) { differentiate(nn::ConvTranspose2d{3, 2, {2, 3}, {.bias = false}}); }
PARITY_CASE(conv_transpose2d_with_every_option) {
  differentiate(nn::ConvTranspose2d{4, 6, {3, 2}, {{2, 1}, {3, 1}, 1, 2, true, {1, 3}}});
}

PARITY_CASE(max_pool1d) { differentiate(nn::MaxPool1d{3, {2, 1, 2, true}}); }
PARITY_CASE(max_pool2d) { differentiate(nn::MaxPool2d{2}); }
PARITY_CASE(max_pool2d_with_every_option) { differentiate(nn::MaxPool2d{{3, 2}, {{2, 3}, 1, {2, 1}, true}}); }
PARITY_CASE(avg_pool1d) { differentiate(nn::AvgPool1d{3, {2, 1, true}}); }
PARITY_CASE(avg_pool2d) { differentiate(nn::AvgPool2d{{2, 3}}); }
PARITY_CASE(avg_pool2d_without_padding_counted) { differentiate(nn::AvgPool2d{{3, 4}, {{2, 3}, {1, 2}, true, false}}); }
PARITY_CASE(avg_pool2d_with_a_divisor) { differentiate(nn::AvgPool2d{2, {.padding = 1, .divisor_override = 3}}); }
PARITY_CASE(adaptive_max_pool1d) { differentiate(nn::AdaptiveMaxPool1d{4}); }
PARITY_CASE(adaptive_max_pool2d) { differentiate(nn::AdaptiveMaxPool2d{{3, 7}}); }
PARITY_CASE(adaptive_avg_pool1d) { differentiate(nn::AdaptiveAvgPool1d{3}); }
PARITY_CASE(adaptive_avg_pool2d) { differentiate(nn::AdaptiveAvgPool2d{{5, 3}}); }
PARITY_CASE(global_avg_pool2d) { differentiate(nn::AdaptiveAvgPool2d{1}); }

}  // namespace kindling::parity
