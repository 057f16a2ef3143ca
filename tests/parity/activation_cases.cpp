#include "kindling/nn/activations.hpp"
#include "trial.hpp"

namespace kindling::parity {

PARITY_CASE(relu) { differentiate(nn::ReLU{}); }
PARITY_CASE(sigmoid) { differentiate(nn::Sigmoid{}); }
PARITY_CASE(tanh) { differentiate(nn::Tanh{}); }
PARITY_CASE(leaky_relu) { differentiate(nn::LeakyReLU{}); }
PARITY_CASE(leaky_relu_with_a_slope) { differentiate(nn::LeakyReLU{-1.5}); }
PARITY_CASE(prelu) { differentiate(nn::PReLU{}); }
PARITY_CASE(prelu_by_channel) { differentiate(nn::PReLU{3}); }
PARITY_CASE(elu) { differentiate(nn::ELU{}); }
PARITY_CASE(elu_with_alpha) { differentiate(nn::ELU{0.3}); }
PARITY_CASE(selu) { differentiate(nn::SELU{}); }
PARITY_CASE(gelu) { differentiate(nn::GELU{}); }
PARITY_CASE(gelu_tanh) { differentiate(nn::GELU{{.approximate = Approximate::tanh}}); }
PARITY_CASE(silu) { differentiate(nn::SiLU{}); }
PARITY_CASE(mish) { differentiate(nn::Mish{}); }
PARITY_CASE(softplus) { differentiate(nn::Softplus{}); }
PARITY_CASE(softplus_with_every_option) { differentiate(nn::Softplus{{.beta = 0.5, .threshold = 1.5}}); }
PARITY_CASE(hardswish) { differentiate(nn::Hardswish{}); }
PARITY_CASE(glu) { differentiate(nn::GLU{}); }
PARITY_CASE(glu_over_the_first_axis) { differentiate(nn::GLU{0}); }

}  // namespace kindling::parity
