#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "kindling/half.hpp"

namespace kindling {

/// The element type of a tensor.
enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

/// Which of `Tensor`, `IntTensor` and `BoolTensor` holds a dtype.
enum class Kind : std::uint8_t { floating, integer, boolean };

namespace detail {

inline constexpr int dtype_count = 13;

}  // namespace detail

/// The kind of the tensors that hold a dtype.
constexpr Kind kind_of(DType dtype) {
  if (dtype == DType::boolean) return Kind::boolean;
  return dtype >= DType::f16 ? Kind::floating : Kind::integer;
}

/// Whether it is one of `u8` to `u64`.
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }

/// Bytes per element.
constexpr std::size_t size_of(DType dtype) {
  constexpr std::uint64_t nibbles = 0x8422'8421'8421'1;  // one per dtype, the first in the lowest place
  return (nibbles >> (4 * static_cast<int>(dtype))) & 0xF;
}

/// `f32`, `i64` or `boolean`.
constexpr DType default_dtype(Kind kind) {
  if (kind == Kind::floating) return DType::f32;
  return kind == Kind::integer ? DType::i64 : DType::boolean;
}

/// The dtype of an op on two dtypes of one kind: the wider one, or the narrowest that holds both. Throws if none does.
DType promote_types(DType a, DType b);

/// "f32", "u8", "bool" and so on.
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// Any integer type but bool.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;

/// A C++ type that tensors can hold.
template <class T>
concept Element = Integer<T> || std::same_as<T, bool> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16>;

/// The dtype whose elements are `T`s.
template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (Integer<T>) {
    const int width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::i8 : DType::u8) + width);
  }
  if (std::same_as<T, bool>) return DType::boolean;
  if (std::same_as<T, float>) return DType::f32;
  if (std::same_as<T, double>) return DType::f64;
  return std::same_as<T, Float16> ? DType::f16 : DType::bf16;
}();

}  // namespace kindling
