// At ties and kinks these give PyTorch's values.

#include <numbers>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"
#include "src/rule.hpp"

namespace kindling::detail {
namespace {

using kindling::where;
using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::sqrt2;

/// Beyond this, either GELU is straight.
constexpr double gelu_limit = 100;

Tensor power_by_base(const Tensor& g, const Tensor& base, const Tensor& exponent) {
  if (exponent.raw().is_scalar) {
    const auto n = load(exponent.dtype(), exponent.raw().data()).as<double>();
    return n == 0 ? zeros_like(g) : g * n * pow(base, n - 1);
  }
  // At 0 to the power 0 the factor is 0, and must not meet an infinity.
  return g * exponent * pow(base, where((base == 0) & (exponent == 0), 0, exponent - 1));
}

Tensor share_of_larger(const Tensor& g, const Tensor& x, const Tensor& other) {
  return where(x == other, g / 2, where(x < other, 0, g));
}

Tensor gelu_curvature(const Tensor& a) {
  const Tensor x = clamp(widened(a), -gelu_limit, gelu_limit);
  return inv_sqrtpi / sqrt2 * exp(-0.5 * x * x) * (2 - x * x);
}

Tensor gelu_tanh_curvature(const Tensor& a) {
  constexpr double linear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double cubic = 0.044715 * linear;
  const Tensor x = clamp(widened(a), -gelu_limit, gelu_limit);
  const Tensor u = x * (linear + cubic * x * x);
  const Tensor du = linear + 3 * cubic * x * x;
  return sigmoid(u) * sigmoid(-u) * (2 * du + 6 * cubic * x * x - x * du * du * tanh(u / 2));
}

template <class... Saved>
Tensor chain(OpId gradient_op, const Tensor& g, const Saved&... saved) {
  return apply<Tensor>(gradient_op, g.raw(), saved.raw()...);
}

constexpr Partial unchanged = [](G g) { return g; };
constexpr Partial negated = [](G g) { return -g; };
constexpr Partial flat = [](G g) { return zeros_like(g); };
/// An op of a gradient and one saved tensor is linear in that gradient.
constexpr Partial once_more = [](const Step& step, B saved) { return chain(step.op.id, step.gradient, saved); };

// clang-format off
constexpr Rule rules[] = {
    {OpId::copy,         {unchanged}},
    {OpId::cast,         {unchanged}},
    {OpId::neg,          {negated}},
    {OpId::abs,          {[](G g, A a) { return g * sign(a); }}},
    {OpId::add,          {unchanged, unchanged}},
    {OpId::sub,          {unchanged, negated}},
    {OpId::mul,          {[](G g, B b) { return g * b; }, [](G g, A a) { return g * a; }}},
    {OpId::div,          {[](G g, B b) { return g / b; },
                          [](G g, B b, Y y) { return chain(OpId::divisor_gradient, g, b, y); }}},
    {OpId::fmod,         {unchanged, [](G g, A a, B b, Y y) { return -g * round((a - y) / b); }}},
    {OpId::remainder,    {unchanged, [](G g, A a, B b) { return -g * floor_divide(a, b); }}},
    {OpId::floor_divide, {flat, flat}},
    {OpId::pow,          {[](G g, A a, B b) { return power_by_base(g, a, b); },
                          [](G g, A a, B b, Y y) { return g * y * log(where((a == 0) & (b >= 0), 1, a)); }}},
    {OpId::maximum,      {[](G g, A a, B b) { return share_of_larger(g, a, b); },
                          [](G g, A a, B b) { return share_of_larger(g, b, a); }}},
    {OpId::minimum,      {[](G g, A a, B b) { return share_of_larger(g, b, a); },
                          [](G g, A a, B b) { return share_of_larger(g, a, b); }}},
    {OpId::clamp,        {[](G g, A x, B low, C high) { return where((x >= low) & (x <= high), g, 0); },
                          [](G g, A x, B low, C high) { return where((x < low) & (low < high), g, 0); },
                          [](G g, A x, B low, C high) { return where((x > high) | (high < low), g, 0); }}},
    {OpId::where,        {{},
                          [](G g, const Input<0, BoolTensor>& mask) { return where(mask, g, 0); },
                          [](G g, const Input<0, BoolTensor>& mask) { return where(mask, 0, g); }}},
    {OpId::lerp,         {[](G g, C weight) { return g * (1 - weight); },
                          [](G g, C weight) { return g * weight; },
                          [](G g, A a, B b) { return g * (b - a); }}},

    {OpId::exp,          {[](G g, Y y) { return g * y; }}},
    {OpId::expm1,        {[](G g, A a) { return g * exp(a); }}},
    {OpId::log,          {[](G g, A a) { return g / a; }}},
    {OpId::log1p,        {[](G g, A a) { return g / (1 + a); }}},
    {OpId::log2,         {[](G g, A a) { return g / (a * ln2); }}},
    {OpId::log10,        {[](G g, A a) { return g / (a * ln10); }}},
    {OpId::sqrt,         {[](G g, Y y) { return g / (2 * y); }}},
    {OpId::rsqrt,        {[](G g, Y y) { return chain(OpId::rsqrt_gradient, g, y); }}},
    {OpId::reciprocal,   {[](G g, Y y) { return -g * (y * y); }}},
    {OpId::erf,          {[](G g, A a) { return 2 * inv_sqrtpi * g * exp(-(a * a)); }}},
    {OpId::sigmoid,      {[](G g, Y y) { return chain(OpId::sigmoid_gradient, g, y); }}},
    {OpId::relu,         {[](G g, Y y) { return where(y <= 0, 0, g); }}},
    {OpId::gelu,         {[](G g, A a) { return chain(OpId::gelu_gradient, g, a); }}},
    {OpId::gelu_tanh,    {[](G g, A a) { return chain(OpId::gelu_tanh_gradient, g, a); }}},

    {OpId::sin,          {[](G g, A a) { return g * cos(a); }}},
    {OpId::cos,          {[](G g, A a) { return -g * sin(a); }}},
    {OpId::tan,          {[](G g, Y y) { return g * (1 + y * y); }}},
    {OpId::asin,         {[](G g, A a) { return g * rsqrt((1 - a) * (1 + a)); }}},
    {OpId::acos,         {[](G g, A a) { return -g * rsqrt((1 - a) * (1 + a)); }}},
    {OpId::atan,         {[](G g, A a) { return g / (1 + a * a); }}},
    {OpId::atan2,        {[](G g, A a, B b) { return g * b / (a * a + b * b); },
                          [](G g, A a, B b) { return -g * a / (a * a + b * b); }}},
    {OpId::hypot,        {[](G g, A a, Y y) { return g * (a / y); }, [](G g, B b, Y y) { return g * (b / y); }}},
    {OpId::sinh,         {[](G g, A a) { return g * cosh(a); }}},
    {OpId::cosh,         {[](G g, A a) { return g * sinh(a); }}},
    {OpId::tanh,         {[](G g, Y y) { return chain(OpId::tanh_gradient, g, y); }}},
    {OpId::asinh,        {[](G g, A a) { return g / hypot(a, 1); }}},
    {OpId::acosh,        {[](G g, A a) { return g * rsqrt((a - 1) * (a + 1)); }}},
    {OpId::atanh,        {[](G g, A a) { return g / ((1 - a) * (1 + a)); }}},

    {OpId::divisor_gradient,   {[](G g, B b, C y) { return chain(OpId::divisor_gradient, g, b, y); },
                                [](G g, B b, Y out) { return chain(OpId::divisor_gradient, g, b, out); },
                                [](G g, A a, B b) { return chain(OpId::divisor_gradient, g, b, a); }}},
    {OpId::rsqrt_gradient,     {once_more, [](G g, A a, B y) { return -1.5 * g * a * (y * y); }}},
    {OpId::tanh_gradient,      {once_more, [](G g, A a, B y) { return -2 * g * a * y; }}},
    {OpId::sigmoid_gradient,   {once_more, [](G g, A a, B y) { return g * a * (1 - 2 * y); }}},
    {OpId::gelu_gradient,      {once_more, [](G g, A a, B x) { return g * a * gelu_curvature(x); }}},
    {OpId::gelu_tanh_gradient, {once_more, [](G g, A a, B x) { return g * a * gelu_tanh_curvature(x); }}},

    {OpId::sign,         {flat}},
    {OpId::floor,        {flat}},
    {OpId::ceil,         {flat}},
    {OpId::round,        {flat}},
    {OpId::trunc,        {flat}},
};
// clang-format on

}  // namespace

std::span<const Rule> elementwise_rules() { return rules; }

}  // namespace kindling::detail
