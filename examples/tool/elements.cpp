#include "elements.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

using namespace kindling;

static_assert(std::numeric_limits<Real>::digits >= 64);

namespace {

/// Calls `f` with a tensor as the type of its kind.
auto with_kind(const Value& tensor, const auto& f) {
  if (kind_of(tensor.dtype) == Kind::floating) return f(Tensor(tensor));
  return kind_of(tensor.dtype) == Kind::integer ? f(IntTensor(tensor)) : f(BoolTensor(tensor));
}

template <class Element>
std::vector<Real> widened(const auto& tensor) {
  const std::vector<Element> elements = tensor.template to_vector<Element>();
  return {elements.begin(), elements.end()};
}

std::string digits_of(auto number, auto... format) {
  char text[64];
  return {text, std::to_chars(std::begin(text), std::end(text), number, format...).ptr};
}

}  // namespace

Blocks::Blocks(const Value& tensor)
    : flat_(with_kind(tensor, [](const auto& x) { return Value(x.reshape({x.numel()}).raw()); })) {}

std::vector<Real> Blocks::next() {
  const std::int64_t count = std::min<std::int64_t>(flat_.numel() - position_, 1 << 14);
  const Value block = with_kind(flat_, [&](const auto& x) { return Value(x.narrow(0, position_, count).raw()); });
  position_ += count;
  if (kind_of(block.dtype) == Kind::floating) return widened<double>(Tensor(block));
  const IntTensor ints = block.dtype == DType::boolean ? BoolTensor(block).to_int() : IntTensor(block);
  return is_unsigned(block.dtype) ? widened<std::uint64_t>(ints) : widened<std::int64_t>(ints);
}

std::string exact_text(Real element, DType dtype) {
  if (dtype == DType::boolean) return element == 0 ? "false" : "true";
  if (kind_of(dtype) == Kind::integer) return digits_of(element, std::chars_format::fixed, 0);
  if (std::isnan(element)) return "nan";
  return dtype == DType::f64 ? digits_of(static_cast<double>(element)) : digits_of(static_cast<float>(element));
}

std::string brief_text(Real number) {
  return std::isnan(number) ? "nan" : digits_of(number, std::chars_format::general, 6);
}

std::string counted(std::uint64_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}
