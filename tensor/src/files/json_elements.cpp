#include "src/files/json_elements.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "kindling/detail/visit_dtype.hpp"

namespace kindling::detail {
namespace {

using Type = JsonToken::Type;

/// The type in which a float element is printed and parsed.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
std::string_view append_digits(T number, std::string& text) {
  char digits[32];
  const auto length =
      static_cast<std::size_t>(std::to_chars(std::begin(digits), std::end(digits), number).ptr - digits);
  text.append(digits, length);
  return std::string_view(text).substr(text.size() - length);
}

template <class T>
void print_float(T number, std::string& text) {
  if (std::isnan(number)) {
    text += "\"NaN\"";
  } else if (std::isinf(number)) {
    text += number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else {
    const std::string_view digits = append_digits(number, text);
    // Other readers would take "-0" for the integer 0.
    if (std::none_of(digits.begin(), digits.end(), [](char c) { return c == '.' || c == 'e'; })) text += ".0";
  }
}

template <class T>
void print(const std::byte* from, std::string& text) {
  T element;
  std::memcpy(static_cast<void*>(&element), from, sizeof element);
  if constexpr (std::is_same_v<T, bool>) {
    text += element ? "true" : "false";
  } else if constexpr (Integer<T>) {
    append_digits(element, text);
  } else {
    print_float(static_cast<Wide<T>>(element), text);
  }
}

template <class T>
std::optional<T> parse_float(const JsonToken& token) {
  using Limits = std::numeric_limits<Wide<T>>;
  if (token.type == Type::string) {
    if (token.text == "NaN") return T(Limits::quiet_NaN());
    if (token.text == "Infinity") return T(Limits::infinity());
    if (token.text == "-Infinity") return T(-Limits::infinity());
  }
  if (token.type != Type::number) return std::nullopt;
  auto number = token.value.as<Wide<T>>();
  if constexpr (!std::is_same_v<T, double>) {
    // By way of a double, digits are rounded twice, which turns 7.038531e-26 into its neighbour.
    if (!token.text.empty()) std::from_chars(token.text.data(), token.text.data() + token.text.size(), number);
  }
  const T element(number);
  return std::isfinite(static_cast<Wide<T>>(element)) ? std::optional(element) : std::nullopt;
}

template <class T>
std::optional<T> parse_element(const JsonToken& token) {
  if constexpr (std::is_same_v<T, bool>) {
    return token.type == Type::boolean ? std::optional(token.value.as<bool>()) : std::nullopt;
  } else if constexpr (Integer<T>) {
    const bool may_be_rounded = token.value.dtype() == DType::f64 && std::abs(token.value.as<double>()) >= 0x1p53;
    if (token.type != Type::number || may_be_rounded || !token.value.fits(dtype_of<T>)) return std::nullopt;
    return token.value.as<T>();
  } else {
    return parse_float<T>(token);
  }
}

template <class T>
bool parse(const JsonToken& token, std::byte* to) {
  const std::optional<T> element = parse_element<T>(token);
  if (element) std::memcpy(to, &*element, sizeof(T));
  return element.has_value();
}

}  // namespace

ElementCodec codec_for(DType dtype) {
  return visit_dtype(dtype, []<class T> { return ElementCodec{print<T>, parse<T>}; });
}

}  // namespace kindling::detail
