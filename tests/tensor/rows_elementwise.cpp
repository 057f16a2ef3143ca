// Rows for the ops that work element by element.

#include <algorithm>
#include <cmath>

#include "kindling/nn/activations.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

/// A function of the math library, on this interval.
Spec on(double low, double high) { return {.domains = {{low, high}}, .accuracy = math_library}; }

/// Exact, but a zero may have either sign.
Spec either_zero() { return {.accuracy = {}}; }

Real smaller(Real a, Real b) { return std::isnan(a) || a < b ? a : b; }
Real larger(Real a, Real b) { return std::isnan(a) || a > b ? a : b; }

Real floored_remainder(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Real floored_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  const Real rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

Wide floored_quotient(Wide a, Wide b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Wide wrapping_product(Wide a, Wide b) {
  const std::uint64_t product = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  return product;
}

Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? integer_power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const Wide root = integer_power(base, exponent / 2);
  return wrapping_product(wrapping_product(root, root), exponent % 2 == 0 ? 1 : base);
}

/// Counts by reading each element's binary digits, the highest first.
Reference from_digits(std::size_t (*count)(const std::string&)) {
  return [count](const Host& x) {
    return generate(x.shape, i32, [&](const Shape& at) {
      const auto value = static_cast<Wide>(x[at]);
      std::string digits;
      for (int bit = width_of(x.dtype) - 1; bit >= 0; --bit) digits += ((value >> bit) & 1) != 0 ? '1' : '0';
      return std::min(count(digits), digits.size());
    });
  };
}

Host converted(Host x, DType dtype) {
  const bool wraps = kind_of(x.dtype) == Kind::integer && kind_of(dtype) == Kind::integer;
  for (Real& value : x.values) {
    if (kind_of(dtype) != Kind::floating)
      value = wraps ? wrapped(static_cast<Wide>(value), dtype) : rounded(value, dtype);
  }
  return {x.shape, dtype, x.values};
}

// clang-format off
void add_float_arithmetic(Table& t) {
  t.add("neg", [](Tensor x) { return -x; }, [](Real x) { return -x; });
  t.add("abs", [](Tensor x) { return abs(x); }, [](Real x) { return std::abs(x); });
  t.add("sign", [](Tensor x) { return sign(x); }, [](Real x) { return x > 0 ? 1 : (x < 0 ? -1 : x); }, either_zero());
  t.add("square", [](Tensor x) { return square(x); }, [](Real x) { return x * x; });
  t.add("add", [](FloatArg a, FloatArg b) { return a + b; }, [](Real a, Real b) { return a + b; });
  t.add("sub", [](FloatArg a, FloatArg b) { return a - b; }, [](Real a, Real b) { return a - b; });
  t.add("mul", [](FloatArg a, FloatArg b) { return a * b; }, [](Real a, Real b) { return a * b; });
  t.add("div", [](FloatArg a, FloatArg b) { return a / b; }, [](Real a, Real b) { return a / b; },
        {.domains = {{}, {0.5, 3}}});
  t.add("fmod", [](FloatArg a, FloatArg b) { return fmod(a, b); }, [](Real a, Real b) { return std::fmod(a, b); },
        {.domains = {{-6, 6}, {0.5, 3}}});
  t.add("remainder", [](FloatArg a, FloatArg b) { return remainder(a, b); },
        [](Real a, Real b) { return floored_remainder(a, b); }, {.domains = {{-6, 6}, {-3, -0.5}}, .accuracy = {}});
  t.add("floor_divide", [](FloatArg a, FloatArg b) { return floor_divide(a, b); },
        [](Real a, Real b) { return floored_quotient(a, b); }, {.domains = {{-6, 6}, {0.5, 3}}, .accuracy = {2}});
  t.add("pow", [](FloatArg a, FloatArg b) { return pow(a, b); }, [](Real a, Real b) { return std::pow(a, b); },
        on(0.3, 3));
  t.add("minimum", [](FloatArg a, FloatArg b) { return minimum(a, b); }, [](Real a, Real b) { return smaller(a, b); },
        either_zero());
  t.add("maximum", [](FloatArg a, FloatArg b) { return maximum(a, b); }, [](Real a, Real b) { return larger(a, b); },
        either_zero());
  t.add("clamp", [](Tensor x, FloatArg low, FloatArg high) { return clamp(x, low, high); },
        [](Real x, Real low, Real high) { return smaller(larger(x, low), high); },
        {.domains = {{}, {-3, 1}, {-1, 3}}, .accuracy = {}});
  t.add("clamp below", [](Tensor x) { return clamp(x, 1); }, [](Real x) { return larger(x, 1); });
  t.add("clamp above", [](Tensor x) { return clamp(x, {}, 1); }, [](Real x) { return smaller(x, 1); });
  t.add("lerp", [](FloatArg a, FloatArg b, FloatArg w) { return lerp(a, b, w); },
        [](Real a, Real b, Real w) { return a + w * (b - a); },
        {.domains = {{}, {}, {-0.5, 1.5}}, .accuracy = {.ulps = 2, .scale = 6}, .special_values = false});
  t.add("relu", [](Tensor x) { return relu(x); }, [](Real x) { return larger(x, 0); }, either_zero());
  t.add("floor", [](Tensor x) { return floor(x); }, [](Real x) { return std::floor(x); });
  t.add("ceil", [](Tensor x) { return ceil(x); }, [](Real x) { return std::ceil(x); });
  t.add("trunc", [](Tensor x) { return trunc(x); }, [](Real x) { return std::trunc(x); });
  t.add("round", [](Tensor x) { return round(x); }, [](Real x) { return std::rint(x); });
}

void add_math(Table& t) {
  t.add("exp", [](Tensor x) { return exp(x); }, [](Real x) { return std::exp(x); }, on(-5, 5));
  t.add("expm1", [](Tensor x) { return expm1(x); }, [](Real x) { return std::expm1(x); }, on(-3, 3));
  t.add("log", [](Tensor x) { return log(x); }, [](Real x) { return std::log(x); }, on(0.1, 9));
  t.add("log1p", [](Tensor x) { return log1p(x); }, [](Real x) { return std::log1p(x); }, on(-0.9, 9));
  t.add("log2", [](Tensor x) { return log2(x); }, [](Real x) { return std::log2(x); }, on(0.1, 9));
  t.add("log10", [](Tensor x) { return log10(x); }, [](Real x) { return std::log10(x); }, on(0.1, 9));
  t.add("sqrt", [](Tensor x) { return sqrt(x); }, [](Real x) { return std::sqrt(x); }, {.domains = {{0.1, 9}}});
  t.add("rsqrt", [](Tensor x) { return rsqrt(x); }, [](Real x) { return 1 / std::sqrt(x); }, on(0.1, 9));
  t.add("reciprocal", [](Tensor x) { return reciprocal(x); }, [](Real x) { return 1 / x; }, {.domains = {{0.2, 9}}});
  t.add("erf", [](Tensor x) { return erf(x); }, [](Real x) { return std::erf(x); }, on(-4, 4));
  t.add("sin", [](Tensor x) { return sin(x); }, [](Real x) { return std::sin(x); }, on(-9, 9));
  t.add("cos", [](Tensor x) { return cos(x); }, [](Real x) { return std::cos(x); }, on(-9, 9));
  t.add("tan", [](Tensor x) { return tan(x); }, [](Real x) { return std::tan(x); }, on(-1.4, 1.4));
  t.add("asin", [](Tensor x) { return asin(x); }, [](Real x) { return std::asin(x); }, on(-0.9, 0.9));
  t.add("acos", [](Tensor x) { return acos(x); }, [](Real x) { return std::acos(x); }, on(-0.9, 0.9));
  t.add("atan", [](Tensor x) { return atan(x); }, [](Real x) { return std::atan(x); }, on(-9, 9));
  t.add("sinh", [](Tensor x) { return sinh(x); }, [](Real x) { return std::sinh(x); }, on(-4, 4));
  t.add("cosh", [](Tensor x) { return cosh(x); }, [](Real x) { return std::cosh(x); }, on(-4, 4));
  t.add("tanh", [](Tensor x) { return tanh(x); }, [](Real x) { return std::tanh(x); }, on(-4, 4));
  t.add("asinh", [](Tensor x) { return asinh(x); }, [](Real x) { return std::asinh(x); }, on(-9, 9));
  t.add("acosh", [](Tensor x) { return acosh(x); }, [](Real x) { return std::acosh(x); }, on(1.1, 9));
  t.add("atanh", [](Tensor x) { return atanh(x); }, [](Real x) { return std::atanh(x); }, on(-0.9, 0.9));
  t.add("sigmoid", [](Tensor x) { return sigmoid(x); }, [](Real x) { return 1 / (1 + std::exp(-x)); }, on(-9, 9));
  // Far to the left, the rounding of the gate's argument costs many ulps of a tiny result.
  const Spec gated{.domains = {{-14, 14}}, .accuracy = {.ulps = 4, .scale = 0.25}};
  t.add("gelu", [](Tensor x) { return gelu(x); },
        [](Real x) { return x == -inf ? 0 : x / 2 * std::erfc(-x / std::sqrt(2.0L)); }, gated);
  t.add("gelu in its tanh form", [](Tensor x) { return gelu(x, {.approximate = Approximate::tanh}); },
        [](Real x) {
          return x == -inf ? 0 : x / 2 * (1 + std::tanh(std::sqrt(2 / std::acos(-1.0L)) * (x + 0.044715L * x * x * x)));
        },
        gated);
  t.add("atan2", [](FloatArg a, FloatArg b) { return atan2(a, b); }, [](Real a, Real b) { return std::atan2(a, b); },
        on(-3, 3));
  t.add("hypot", [](FloatArg a, FloatArg b) { return hypot(a, b); }, [](Real a, Real b) { return std::hypot(a, b); },
        on(-3, 3));
}

void add_int_arithmetic(Table& t) {
  const Spec division{.domains = {{}, {.divisor = true}}};
  t.add("int neg", [](IntTensor x) { return -x; }, [](Wide x) { return -x; });
  t.add("int abs", [](IntTensor x) { return abs(x); }, [](Wide x) { return x < 0 ? -x : x; });
  t.add("int sign", [](IntTensor x) { return sign(x); }, [](Wide x) { return x > 0 ? 1 : (x < 0 ? -1 : x); });
  t.add("int square", [](IntTensor x) { return square(x); }, [](Wide x) { return wrapping_product(x, x); });
  t.add("int add", [](IntArg a, IntArg b) { return a + b; }, [](Wide a, Wide b) { return a + b; });
  t.add("int sub", [](IntArg a, IntArg b) { return a - b; }, [](Wide a, Wide b) { return a - b; });
  t.add("int mul", [](IntArg a, IntArg b) { return a * b; }, [](Wide a, Wide b) { return wrapping_product(a, b); });
  t.add("int div", [](IntArg a, IntArg b) { return a / b; }, [](Wide a, Wide b) { return b == 0 ? 0 : a / b; },
        division);
  t.add("int fmod", [](IntArg a, IntArg b) { return a % b; }, [](Wide a, Wide b) { return b == 0 ? 0 : a % b; },
        division);
  t.add("int floor_divide", [](IntArg a, IntArg b) { return floor_divide(a, b); },
        [](Wide a, Wide b) { return floored_quotient(a, b); }, division);
  t.add("int remainder", [](IntArg a, IntArg b) { return remainder(a, b); },
        [](Wide a, Wide b) { return b == 0 ? 0 : a - floored_quotient(a, b) * b; }, division);
  t.add("int pow", [](IntArg a, IntArg b) { return pow(a, b); }, [](Wide a, Wide b) { return integer_power(a, b); },
        {.domains = {{}, {-2, 70}}});
  t.add("int minimum", [](IntArg a, IntArg b) { return minimum(a, b); }, [](Real a, Real b) { return smaller(a, b); });
  t.add("int maximum", [](IntArg a, IntArg b) { return maximum(a, b); }, [](Real a, Real b) { return larger(a, b); });
  t.add("int clamp", [](IntTensor x, IntArg low, IntArg high) { return clamp(x, low, high); },
        [](Real x, Real low, Real high) { return smaller(larger(x, low), high); });
}

void add_logic(Table& t) {
  const Spec shift{.domains = {{}, {-2, 66}}};
  t.add("int not", [](IntTensor x) { return ~x; }, [](Wide x) { return ~x; });
  t.add("int and", [](IntArg a, IntArg b) { return a & b; }, [](Wide a, Wide b) { return a & b; });
  t.add("int or", [](IntArg a, IntArg b) { return a | b; }, [](Wide a, Wide b) { return a | b; });
  t.add("int xor", [](IntArg a, IntArg b) { return a ^ b; }, [](Wide a, Wide b) { return a ^ b; });
  t.add("shift_left", [](IntArg a, IntArg b) { return a << b; },
        [](Wide a, Wide b) { return b < 0 || b > 64 ? 0 : a << b; }, shift);
  t.add("shift_right", [](IntArg a, IntArg b) { return a >> b; },
        [](Wide a, Wide b) { return a >> (b < 0 || b > 64 ? 64 : b); }, shift);
  t.add("count_ones", [](IntTensor x) { return count_ones(x); },
        from_digits([](const std::string& digits) -> std::size_t { return std::ranges::count(digits, '1'); }));
  t.add("count_zeros", [](IntTensor x) { return count_zeros(x); },
        from_digits([](const std::string& digits) -> std::size_t { return std::ranges::count(digits, '0'); }));
  t.add("leading_zeros", [](IntTensor x) { return leading_zeros(x); },
        from_digits([](const std::string& digits) { return digits.find('1'); }));
  t.add("trailing_zeros", [](IntTensor x) { return trailing_zeros(x); },
        from_digits([](const std::string& digits) { return digits.size() - 1 - digits.rfind('1'); }));
  t.add("bool not", [](BoolTensor x) { return ~x; }, [](bool x) { return !x; });
  t.add("bool and", [](BoolArg a, BoolArg b) { return a & b; }, [](bool a, bool b) { return a && b; });
  t.add("bool or", [](BoolArg a, BoolArg b) { return a | b; }, [](bool a, bool b) { return a || b; });
  t.add("bool xor", [](BoolArg a, BoolArg b) { return a ^ b; }, [](bool a, bool b) { return a != b; });
}

void add_comparisons(Table& t) {
  t.add("eq", [](AnyTensor auto a, ArgLike<decltype(a)> b) { return a == b; }, [](Real a, Real b) { return a == b; });
  t.add("ne", [](AnyTensor auto a, ArgLike<decltype(a)> b) { return a != b; }, [](Real a, Real b) { return a != b; });
  t.add("lt", [](Numeric auto a, ArgLike<decltype(a)> b) { return a < b; }, [](Real a, Real b) { return a < b; });
  t.add("le", [](Numeric auto a, ArgLike<decltype(a)> b) { return a <= b; }, [](Real a, Real b) { return a <= b; });
  t.add("gt", [](Numeric auto a, ArgLike<decltype(a)> b) { return a > b; }, [](Real a, Real b) { return a > b; });
  t.add("ge", [](Numeric auto a, ArgLike<decltype(a)> b) { return a >= b; }, [](Real a, Real b) { return a >= b; });
  t.add("isnan", [](Tensor x) { return isnan(x); }, [](Real x) { return std::isnan(x); });
  t.add("isinf", [](Tensor x) { return isinf(x); }, [](Real x) { return std::isinf(x); });
  t.add("isfinite", [](Tensor x) { return isfinite(x); }, [](Real x) { return std::isfinite(x); });
  t.add("isclose", [](Tensor a, Tensor b) { return isclose(a, b, {.rtol = 0.3, .atol = 0.13}); },
        [](Real a, Real b) { return a == b || (std::isfinite(b) && std::abs(a - b) <= 0.13 + 0.3 * std::abs(b)); });
  t.add("isclose with equal_nan", [](Tensor a, Tensor b) { return isclose(a, b, {0, 0, /*equal_nan=*/true}); },
        [](Real a, Real b) { return a == b || (std::isnan(a) && std::isnan(b)); });
  t.add("where", [](AnyTensor auto a, ArgLike<decltype(a)> b, BoolTensor mask) { return where(mask, a, b); },
        [](Real a, Real b, bool mask) { return mask ? a : b; });
  t.add("masked_fill",
        [](AnyTensor auto x, BoolTensor mask, ArgLike<decltype(x)> y) { return masked_fill(x, mask, y); },
        [](Real x, bool mask, Real y) { return mask ? y : x; },
        {.shapes = "[3,5] | [] | [0,3] [3] | [2,3,4] [3,1] [4]"});
}
// clang-format on

void add_conversions(Table& t) {
  for (const DType dtype : all_dtypes()) {
    const Reference reference = [=](const Host& x) { return converted(x, dtype); };
    const std::string name = "cast to " + to_string(dtype);
    if (kind_of(dtype) == Kind::floating) {  // Finite differences need all of f64's digits.
      t.add(name, [=](AnyTensor auto x) { return x.to_float(dtype); }, reference, {.differentiable = dtype == f64});
    } else if (kind_of(dtype) == Kind::integer) {
      t.add(name, [=](AnyTensor auto x) { return x.to_int(dtype); }, reference);
    } else {
      t.add(name, [](AnyTensor auto x) { return x.to_bool(); }, reference);
    }
  }
}

/// Kernels of one, two and three inputs on enough elements for several threads, and for many blocks on a GPU.
void add_long_runs(Table& t) {
  t.add(
      "long exp", [](Tensor x) { return exp(x); }, [](Real x) { return std::exp(x); },
      {.shapes = "[2] | [301,701]", .accuracy = math_library});
  t.add(
      "long int xor", [](IntTensor a, IntTensor b) { return a ^ b; }, [](Wide a, Wide b) { return a ^ b; },
      {.shapes = "[2] | [200003] | [301,701] [701]"});
  t.add(
      "long where", [](Tensor a, Tensor b, BoolTensor mask) { return where(mask, a, b); },
      [](Real a, Real b, bool mask) { return mask ? a : b; }, {.shapes = "[2] | [7,43,701] [43,1] [7,43,701]"});
}

}  // namespace

void add_elementwise_rows(Table& table) {
  add_float_arithmetic(table);
  add_math(table);
  add_int_arithmetic(table);
  add_logic(table);
  add_comparisons(table);
  add_conversions(table);
  add_long_runs(table);
}

}  // namespace kindling::test
