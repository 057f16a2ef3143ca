#include "kindling/scalar.hpp"

#include <charconv>
#include <cmath>
#include <cstring>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/visit_dtype.hpp"

namespace kindling {

bool Scalar::fits(DType dtype) const {
  if (kind_of(dtype) != Kind::integer) return true;
  const int value_bits = static_cast<int>(8 * size_of(dtype)) - (is_unsigned(dtype) ? 0 : 1);
  if (dtype_ == DType::f64) {
    const double value = as<double>();
    const double limit = std::ldexp(1.0, value_bits);
    return value == std::trunc(value) && value < limit && value >= (is_unsigned(dtype) ? 0 : -limit);
  }
  const bool negative = dtype_ == DType::i64 && as<std::int64_t>() < 0;
  if (negative && is_unsigned(dtype)) return false;
  return value_bits == 64 || ((negative ? ~bits_ : bits_) >> value_bits) == 0;
}

std::string to_string(const Scalar& scalar) {
  switch (scalar.dtype()) {
    case DType::boolean: return scalar.as<bool>() ? "true" : "false";
    case DType::i64: return std::to_string(scalar.as<std::int64_t>());
    case DType::u64: return std::to_string(scalar.as<std::uint64_t>());
    default: {
      const auto value = scalar.as<double>();
      const auto narrow = static_cast<float>(value);
      char text[32];
      // A number that came from a float prints as that float was written.
      const auto end = narrow == value ? std::to_chars(text, std::end(text), narrow).ptr
                                       : std::to_chars(text, std::end(text), value).ptr;
      return {text, end};
    }
  }
}

namespace detail {

void store(std::string_view who, Scalar number, DType dtype, void* element) {
  if (!number.fits(dtype))
    fail(who, "the number ", number, " does not fit ", dtype, "; cast the tensor to a wider dtype");
  visit_dtype(dtype, [&]<class T> {
    const auto value = static_cast<T>(number.as<std::conditional_t<std::is_class_v<T>, float, T>>());
    std::memcpy(element, &value, sizeof value);
  });
}

Scalar load(DType dtype, const void* element) {
  return visit_dtype(dtype, [&]<class T> {
    T value;
    std::memcpy(&value, element, sizeof value);
    return Scalar(value);
  });
}

Value make_scalar(std::string_view who, Scalar number, DType dtype) {
  Value scalar;
  scalar.dtype = compute_dtype(dtype);
  scalar.is_scalar = true;
  store(who, number, scalar.dtype, scalar.immediate);
  return scalar;
}

}  // namespace detail
}  // namespace kindling
