#include "kindling/nn/init.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling::nn::init {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;
using std::numbers::sqrt3;

struct Fans {
  std::int64_t in;
  std::int64_t out;
};

Fans fans_of(std::string_view who, const Parameter& weight) {
  if (weight.dim() < 2) detail::fail(who, "the weight has shape ", weight.shape(), ", not [out, in, ...]");
  const std::int64_t kernel = weight.shape().between(2, weight.dim()).numel();
  return {weight.size(1) * kernel, weight.size(0) * kernel};
}

double kaiming_deviation(std::string_view who, const Parameter& weight, const KaimingOptions& options) {
  const auto [in, out] = fans_of(who, weight);
  const auto fan = static_cast<double>(options.mode == FanMode::fan_in ? in : out);
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(fan);
}

double xavier_deviation(std::string_view who, const Parameter& weight, double gain) {
  const auto [in, out] = fans_of(who, weight);
  return gain * std::sqrt(2 / static_cast<double>(in + out));
}

TensorOptions drawn_like(const Parameter& weight) { return {detail::compute_dtype(weight.dtype()), weight.device()}; }

void assign_uniform(const Parameter& weight, double deviation, const Generator& generator) {
  weight.assign((2 * Tensor::rand(weight.shape(), drawn_like(weight), generator) - 1) * (sqrt3 * deviation));
}

void assign_normal(const Parameter& weight, double deviation, const Generator& generator) {
  weight.assign(Tensor::randn(weight.shape(), drawn_like(weight), generator) * deviation);
}

/// Gram-Schmidt by halves, so that nearly all the work is in large matrix products.
Tensor orthonormal_rows(const Tensor& rows) {
  const std::int64_t count = rows.size(0);
  if (count == 1) return rows / rows.norm();
  const Tensor top = orthonormal_rows(rows.narrow(0, 0, count / 2));
  const Tensor bottom = rows.narrow(0, count / 2, count - count / 2);
  return cat({top, orthonormal_rows(bottom - matmul(matmul(bottom, top.transpose()), top))});
}

/// Winitzki's approximation, which is good to 0.2%, refined by Newton's method.
Tensor inverse_erf(const Tensor& y) {
  constexpr double a = 0.147;
  const Tensor logarithm = log1p(-square(y));
  const Tensor middle = 2 / (std::numbers::pi * a) + logarithm / 2;
  Tensor x = sign(y) * sqrt(sqrt(square(middle) - logarithm / a) - middle);
  for (int step = 0; step < 3; ++step) x -= (erf(x) - y) * exp(square(x)) / (2 * inv_sqrtpi);
  return x;
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  switch (nonlinearity) {
    case Nonlinearity::tanh: return 5.0 / 3;
    case Nonlinearity::relu: return sqrt2;
    case Nonlinearity::leaky_relu: return std::sqrt(2 / (1 + negative_slope * negative_slope));
    case Nonlinearity::selu: return 0.75;
    case Nonlinearity::linear:
    case Nonlinearity::sigmoid: break;
  }
  return 1;
}

void kaiming_uniform_(const Target& weight, const KaimingOptions& options, const Generator& generator) {
  assign_uniform(weight, kaiming_deviation("kaiming_uniform_", weight, options), generator);
}

void kaiming_normal_(const Target& weight, const KaimingOptions& options, const Generator& generator) {
  assign_normal(weight, kaiming_deviation("kaiming_normal_", weight, options), generator);
}

void xavier_uniform_(const Target& weight, double gain, const Generator& generator) {
  assign_uniform(weight, xavier_deviation("xavier_uniform_", weight, gain), generator);
}

void xavier_normal_(const Target& weight, double gain, const Generator& generator) {
  assign_normal(weight, xavier_deviation("xavier_normal_", weight, gain), generator);
}

void orthogonal_(const Target& weight, double gain, const Generator& generator) {
  const std::int64_t columns = fans_of("orthogonal_", weight).in;
  const std::int64_t rows = weight.size(0);
  if (weight.numel() == 0) return;
  const Shape wide{std::min(rows, columns), std::max(rows, columns)};
  // A second pass removes the overlap that rounding leaves after the first.
  const Tensor basis =
      orthonormal_rows(orthonormal_rows(Tensor::randn(wide, {DType::f64, weight.device()}, generator)));
  weight.assign(gain * (rows > columns ? basis.transpose() : basis).reshape(weight.shape()));
}

void trunc_normal_(const Target& weight, const TruncNormalOptions& options, const Generator& generator) {
  const auto [mean, deviation, a, b] = options;
  if (!(deviation > 0 && std::isfinite(deviation) && std::isfinite(mean) && a < b)) {
    detail::fail("trunc_normal_", "the mean is ", mean, ", std ", deviation, " and the range [", a, ", ", b,
                 "]; it needs a finite mean, a finite std above 0, and a < b");
  }
  if (a - mean > 6 * deviation || mean - b > 6 * deviation) {
    detail::fail("trunc_normal_", "the range [", a, ", ", b, "] is more than six deviations of ", deviation,
                 " from the mean ", mean, ", too far to sample accurately");
  }
  constexpr double largest = 1 - 1e-15;  // whose inverse is still finite
  const double scale = deviation * sqrt2;
  const double low = std::max(std::erf((a - mean) / scale), -largest);
  const double high = std::min(std::erf((b - mean) / scale), largest);
  const Tensor uniform = Tensor::rand(weight.shape(), {DType::f64, weight.device()}, generator);
  weight.assign(clamp(mean + scale * inverse_erf(lerp(low, high, uniform)), a, b));
}

}  // namespace kindling::nn::init
