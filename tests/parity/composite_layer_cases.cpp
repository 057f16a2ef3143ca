#include "kindling/nn/activations.hpp"
#include "kindling/nn/embedding.hpp"
#include "kindling/nn/flatten.hpp"
#include "kindling/nn/init.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/positions.hpp"
#include "kindling/nn/sequential.hpp"
#include "kindling/nn/upsample.hpp"
#include "trial.hpp"

namespace kindling::parity {

using Mode = nn::UpsampleMode;

PARITY_CASE(embedding) {
  nn::Embedding layer{7, 5, {.padding_idx = -3}};
  differentiate(layer, [&] { return layer(ints(0)); });
}

PARITY_CASE(flatten) { differentiate(nn::Flatten{-3, 2}); }

PARITY_CASE(sequential) {
  nn::Sequential model{nn::Embedding{7, 5}, nn::Sequential{nn::Linear{5, 4}, nn::PReLU{3}, nn::Flatten{}},
                       [](const Tensor& x) { return tanh(x); }, nn::Linear{12, 2}};
  differentiate(model, [&] { return model(ints(0)); });
}

PARITY_CASE(upsample_nearest) { differentiate(nn::Upsample{{.scale_factor = {1.7, 3}}}); }

PARITY_CASE(upsample_nearest_to_every_size) {
  differentiate([&] {
    std::vector<Tensor> outputs;
    for (int size = 1; size < 100; ++size) outputs.push_back(nn::interpolate(floats(0), {.size = size}));
    return outputs;
  });
}

PARITY_CASE(upsample_linear) { differentiate(nn::Upsample{{.scale_factor = 2.3, .mode = Mode::linear}}); }

PARITY_CASE(upsample_bilinear) { differentiate(nn::Upsample{{.size = {11, 4}, .mode = Mode::bilinear}}); }

PARITY_CASE(upsample_bilinear_with_aligned_corners) {
  differentiate(nn::Upsample{{.scale_factor = {0.7, 2.5}, .mode = Mode::bilinear, .align_corners = true}});
}

PARITY_CASE(upsample_trilinear) {
  differentiate(nn::Upsample{{.scale_factor = {1.1, 0.5, 2}, .mode = Mode::trilinear}});
}

PARITY_CASE(sinusoidal_positions) { differentiate(nn::SinusoidalPositions{}); }

PARITY_CASE(rotary_positions) { differentiate(nn::RotaryPositions{}); }

PARITY_CASE(rotary_positions_in_halves) {
  differentiate([&] { return nn::rotary_positions(floats(0), ints(1), {.base = 500, .interleaved = false}); });
}

PARITY_CASE(initialiser_gains) {
  using enum nn::init::Nonlinearity;
  std::vector<double> gains{nn::init::calculate_gain(leaky_relu, 0.3)};
  for (const auto each : {linear, sigmoid, tanh, relu, leaky_relu, selu})
    gains.push_back(nn::init::calculate_gain(each));
  results.set("gains", Tensor::from(gains));
}

}  // namespace kindling::parity
