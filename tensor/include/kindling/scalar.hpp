#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "kindling/dtype.hpp"

namespace kindling {

/// A host number, held exactly: a double, a signed or unsigned 64-bit integer, or a bool.
class Scalar {
 public:
  Scalar() = default;
  template <Element T>
  Scalar(T value) {
    if constexpr (std::is_integral_v<T>) {
      bits_ = static_cast<std::uint64_t>(+value);
      dtype_ = std::is_same_v<T, bool> ? DType::boolean : (std::is_signed_v<T> ? DType::i64 : DType::u64);
    } else {
      bits_ = detail::reinterpret_bits<std::uint64_t>(static_cast<double>(value));
      dtype_ = DType::f64;
    }
  }

  /// `f64`, `i64`, `u64` or `boolean`.
  DType dtype() const { return dtype_; }

  /// The number, converted as by `static_cast`.
  template <class T>
  T as() const {
    if (dtype_ == DType::f64) return static_cast<T>(detail::reinterpret_bits<double>(bits_));
    return dtype_ == DType::i64 ? static_cast<T>(static_cast<std::int64_t>(bits_)) : static_cast<T>(bits_);
  }

  /// Whether `dtype` can take this number: floats take any, integers only the whole numbers in their range.
  bool fits(DType dtype) const;

  /// Compares representations, so NaN equals itself.
  friend bool operator==(const Scalar&, const Scalar&) = default;

 private:
  std::uint64_t bits_ = 0;
  DType dtype_ = DType::i64;
};

std::string to_string(const Scalar& scalar);

/// The host numbers that mix with a kind of tensor: any number with floats, integers with ints, bools with bools.
template <class T, Kind K>
concept NumberFor = Element<T> && (kind_of(dtype_of<T>) == K || (K == Kind::floating && Integer<T>));

/// A host number that becomes an element of a tensor of kind `K`. A bool element also takes an integer.
template <Kind K>
struct Number : Scalar {
  template <class T>
    requires NumberFor<T, K> || (Integer<T> && K == Kind::boolean)
  Number(T value) : Scalar(value) {}
};

}  // namespace kindling
