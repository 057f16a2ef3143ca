#pragma once

#include <cstdint>

namespace kindling::detail::cuda {

/// A positive number to divide by on a GPU, which has no instruction for it. Below 2^31 a quotient is the high half of
/// a product.
class Divisor {
 public:
  template <class Int>
  struct Division {
    Int quotient, remainder;
  };

  explicit Divisor(std::int64_t value) : value_(value) {
    while (shift_ < 31 && (std::int64_t{1} << shift_) < value) ++shift_;
    if (value >> 31 == 0) factor_ = static_cast<unsigned>((((std::int64_t{1} << shift_) - value) << 32) / value + 1);
  }

  /// `x` must not be negative.
  __device__ Division<int> divide(int x) const {
    const int quotient = (__umulhi(x, factor_) + x) >> shift_;
    return {quotient, x - quotient * static_cast<int>(value_)};
  }
  __device__ Division<std::int64_t> divide(std::int64_t x) const {
    const std::int64_t quotient = x >> 31 == 0 ? divide(static_cast<int>(x)).quotient : x / value_;
    return {quotient, x - quotient * value_};
  }

 private:
  std::int64_t value_;
  unsigned factor_ = 0;
  int shift_ = 0;
};

}  // namespace kindling::detail::cuda
