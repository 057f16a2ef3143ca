#include "kindling/nn/positions.hpp"

#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

IntTensor counted_positions(std::string_view who, const Tensor& x) {
  detail::check_usable(who, x.raw());
  if (x.dim() < 2) detail::fail(who, "the input has shape ", x.shape(), ", not [..., length, features]");
  return IntTensor::arange(x.size(-2), {.device = x.device()});
}

struct Angles {
  Tensor sine;
  Tensor cosine;
};

/// The angle of each pair at each position, in the dtype of `x`.
Angles angles(std::string_view who, const Tensor& x, const IntTensor& positions, double base) {
  detail::check_usable(who, positions.raw());
  if (!(base > 0)) detail::fail(who, "the base is ", base, ", and must be positive");
  if (x.dim() == 0 || x.size(-1) % 2 != 0) {
    detail::fail(who, "the input has shape ", x.shape(), ", and its last axis must have an even size");
  }
  const Shape sequences = x.shape().between(0, x.dim() - 1);
  if (!detail::can_broadcast(positions.shape(), sequences)) {
    detail::fail(who, "cannot broadcast the positions ", positions.shape(), " to the input's ", sequences);
  }
  // In f32, an angle at position 100,000 would be off by as much as 0.004.
  const std::int64_t pairs = x.size(-1) / 2;
  const Tensor frequencies = pow(base, Tensor::arange(pairs, {DType::f64, x.device()}) / -pairs);
  const Tensor angle = positions.to_float(DType::f64).unsqueeze(-1) * frequencies;
  return {sin(angle).cast(x.dtype()), cos(angle).cast(x.dtype())};
}

/// The first (0) or second (1) member of each pair.
Tensor member(const Tensor& x, std::int64_t which, bool interleaved) {
  const std::int64_t pairs = x.size(-1) / 2;
  return interleaved ? x.index({Ellipsis, Slice{which, {}, 2}}) : x.narrow(-1, which * pairs, pairs);
}

Tensor joined(const Tensor& first, const Tensor& second, bool interleaved) {
  return interleaved ? stack({first, second}, -1).flatten(-2) : cat({first, second}, -1);
}

}  // namespace

Tensor sinusoidal_positions(const Tensor& x, const PositionOptions& options) {
  return sinusoidal_positions(x, counted_positions("sinusoidal_positions", x), options);
}

Tensor sinusoidal_positions(const Tensor& x, const IntTensor& positions, const PositionOptions& options) {
  const Tensor wide = widened("sinusoidal_positions", x);
  const auto [sine, cosine] = angles("sinusoidal_positions", wide, positions, options.base);
  return (wide + joined(sine, cosine, options.interleaved)).cast(x.dtype());
}

Tensor rotary_positions(const Tensor& x, const PositionOptions& options) {
  return rotary_positions(x, counted_positions("rotary_positions", x), options);
}

Tensor rotary_positions(const Tensor& x, const IntTensor& positions, const PositionOptions& options) {
  const Tensor wide = widened("rotary_positions", x);
  const auto [sine, cosine] = angles("rotary_positions", wide, positions, options.base);
  const Tensor a = member(wide, 0, options.interleaved);
  const Tensor b = member(wide, 1, options.interleaved);
  return joined(a * cosine - b * sine, a * sine + b * cosine, options.interleaved).cast(x.dtype());
}

}  // namespace kindling::nn
