#pragma once

// New tensors made after the pattern of others, and conversions as free functions.

#include <cstdint>
#include <optional>

#include "kindling/tensor.hpp"

namespace kindling {

/// The factories of the tensor types, with the shape, dtype and device of `x`.
template <TensorLike T>
TensorOf<T> empty_like(const T& x, const TensorOptions& options = {}) {
  return TensorOf<T>::empty(x.shape(), detail::options_like(x.raw(), options));
}
template <TensorLike T>
TensorOf<T> zeros_like(const T& x, const TensorOptions& options = {}) {
  return TensorOf<T>::zeros(x.shape(), detail::options_like(x.raw(), options));
}
template <TensorLike T>
TensorOf<T> ones_like(const T& x, const TensorOptions& options = {}) {
  return TensorOf<T>::ones(x.shape(), detail::options_like(x.raw(), options));
}
template <TensorLike T>
TensorOf<T> full_like(const T& x, Number<T::kind> value, const TensorOptions& options = {}) {
  return TensorOf<T>::full(x.shape(), value, detail::options_like(x.raw(), options));
}
template <TensorLike T>
TensorOf<T> rand_like(const T& x, const TensorOptions& options = {}, const Generator& generator = default_generator()) {
  return TensorOf<T>::rand(x.shape(), detail::options_like(x.raw(), options), generator);
}
template <TensorLike T>
TensorOf<T> randn_like(const T& x, const TensorOptions& options = {},
                       const Generator& generator = default_generator()) {
  return TensorOf<T>::randn(x.shape(), detail::options_like(x.raw(), options), generator);
}
template <TensorLike T>
TensorOf<T> randint_like(const T& x, Number<Kind::integer> high, const TensorOptions& options = {},
                         const Generator& generator = default_generator()) {
  return TensorOf<T>::randint(high, x.shape(), detail::options_like(x.raw(), options), generator);
}
template <TensorLike T>
TensorOf<T> randint_like(const T& x, Number<Kind::integer> low, Number<Kind::integer> high,
                         const TensorOptions& options = {}, const Generator& generator = default_generator()) {
  return TensorOf<T>::randint(low, high, x.shape(), detail::options_like(x.raw(), options), generator);
}
template <TensorLike T>
TensorOf<T> bernoulli_like(const T& x, double p, const TensorOptions& options = {},
                           const Generator& generator = default_generator()) {
  return TensorOf<T>::bernoulli(x.shape(), p, detail::options_like(x.raw(), options), generator);
}

/// True with the probability that each element gives. One outside [0, 1] is an error, reported like a bad index.
BoolTensor bernoulli(const Tensor& probabilities, const Generator& generator = default_generator());

/// Draws `samples` positions from each row of weights [classes] or [rows, classes]. Weights that are negative, not
/// finite or too few are an error, reported like a bad index.
IntTensor multinomial(const Tensor& weights, Dim samples, bool replacement = false,
                      const Generator& generator = default_generator());

/// The numbers below `count`, shuffled.
inline IntTensor randperm(Dim count, const TensorOptions& options = {},
                          const Generator& generator = default_generator()) {
  return IntTensor::randperm(count, options, generator);
}

/// These are the methods of the same names.
template <TensorLike T>
[[nodiscard]] TensorOf<T> to_device(const T& x, Device device) {
  return x.to_device(device);
}
template <TensorLike T>
[[nodiscard]] TensorOf<T> cast(const T& x, DType dtype) {
  return x.cast(dtype);
}
template <TensorLike T>
Tensor to_float(const T& x, std::optional<DType> dtype = {}) {
  return x.to_float(dtype);
}
template <TensorLike T>
IntTensor to_int(const T& x, std::optional<DType> dtype = {}) {
  return x.to_int(dtype);
}
template <TensorLike T>
BoolTensor to_bool(const T& x) {
  return x.to_bool();
}
template <TensorLike T>
TensorOf<T> contiguous(const T& x) {
  return x.contiguous();
}
template <TensorLike T>
TensorOf<T> clone(const T& x) {
  return x.clone();
}
[[nodiscard]] inline Tensor detach(const Tensor& x) { return x.detach(); }

}  // namespace kindling
