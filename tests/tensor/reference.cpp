#include "tensor/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kindling::test {
namespace {

struct FloatFormat {
  int digits;
  int max_exponent;
};

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case f16: return {11, 15};
    case bf16: return {8, 127};
    case f32: return {24, 127};
    default: return {53, 1023};
  }
}

bool is_signed(DType dtype) { return dtype != DType::boolean && !is_unsigned(dtype); }

/// Calls `f` with an element of the dtype's C++ type. Bools are bytes, so that one that is neither 0 nor 1 shows.
template <class F>
void with_element(DType dtype, F f) {
  switch (dtype) {
    case i8: return f(std::int8_t{});
    case i16: return f(std::int16_t{});
    case i32: return f(std::int32_t{});
    case i64: return f(std::int64_t{});
    case DType::boolean:
    case u8: return f(std::uint8_t{});
    case u16: return f(std::uint16_t{});
    case u32: return f(std::uint32_t{});
    case u64: return f(std::uint64_t{});
    case f16: return f(Float16{});
    case bf16: return f(BFloat16{});
    case f32: return f(float{});
    case f64: return f(double{});
  }
}

}  // namespace

std::size_t Host::offset(const Shape& at) const {
  const std::int64_t* position = at.end() - shape.size();
  std::int64_t flat = 0;
  for (const std::int64_t size : shape) {
    flat = flat * size + (size == 1 ? 0 : *position);
    ++position;
  }
  return static_cast<std::size_t>(flat);
}

std::vector<DType> dtypes_of(Kind kind) {
  if (kind == Kind::floating) return {f32, f64, bf16, f16};
  if (kind == Kind::integer) return {i64, i32, i16, i8, u64, u32, u16, u8};
  return {boolean};
}

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes(detail::dtype_count);
  for (int i = 0; i < detail::dtype_count; ++i) dtypes[i] = static_cast<DType>(i);
  return dtypes;
}

int width_of(DType dtype) { return dtype == DType::boolean ? 1 : 8 * static_cast<int>(size_of(dtype)); }

Real lowest(DType dtype) {
  if (kind_of(dtype) == Kind::floating) return -highest(dtype);
  return is_signed(dtype) ? -highest(dtype) - 1 : 0;
}

Real highest(DType dtype) {
  if (kind_of(dtype) != Kind::floating) {
    return static_cast<Real>(~std::uint64_t{0} >> (64 - width_of(dtype) + (is_signed(dtype) ? 1 : 0)));
  }
  const FloatFormat format = format_of(dtype);
  return std::ldexp(2 - std::ldexp(1.0L, 1 - format.digits), format.max_exponent);
}

Real ulp(Real value, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const int exponent = std::clamp(std::ilogb(static_cast<double>(value)), 1 - format.max_exponent, format.max_exponent);
  return std::ldexp(1.0, exponent + 1 - format.digits);
}

Real rounded(Real value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (kind_of(dtype) == Kind::integer) {
    return std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest(dtype), highest(dtype)) + 0;
  }
  if (dtype == f64) return static_cast<double>(value);
  if (dtype == f32) return static_cast<float>(value);
  if (!std::isfinite(value)) return value;
  const Real step = ulp(value, dtype);
  const Real nearest = std::rint(value / step) * step;
  return std::abs(nearest) > highest(dtype) ? nearest * inf : nearest;
}

Real wrapped(Wide value, DType dtype) {
  const int spare = 64 - width_of(dtype);
  const std::uint64_t top = static_cast<std::uint64_t>(value) << spare;
  return is_signed(dtype) ? static_cast<Real>(static_cast<std::int64_t>(top) >> spare)
                          : static_cast<Real>(top >> spare);
}

Real plus(Real a, Real b, DType dtype) {
  if (kind_of(dtype) == Kind::integer) return wrapped(static_cast<Wide>(a) + static_cast<Wide>(b), dtype);
  return dtype == DType::boolean ? std::max(a, b) : a + b;
}

Real times(Real a, Real b, DType dtype) {
  if (kind_of(dtype) != Kind::integer) return a * b;
  const auto bits = [](Real x) { return static_cast<std::uint64_t>(static_cast<Wide>(x)); };
  const std::uint64_t product = bits(a) * bits(b);
  return wrapped(product, dtype);
}

bool precedes(Real a, Real b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape both = a;
  for (int i = 1; i <= b.size(); ++i) {
    if (both[-i] == 1) both[-i] = b[-i];
  }
  return both;
}

void for_each_position(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape at = shape;
  std::ranges::fill(at, 0);
  for (std::int64_t left = shape.numel(); left > 0; --left) {
    visit(at);
    for (int axis = shape.size() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
}

Host generate(const Shape& shape, DType dtype, const std::function<Real(Shape)>& element) {
  Host out{shape, dtype};
  out.values.reserve(shape.numel());
  for_each_position(shape, [&](const Shape& at) { out.values.push_back(element(at)); });
  return out;
}

Host fold(const Host& x, const Axes& axes, bool keepdim, DType dtype, const std::function<Real(const Lane&)>& f) {
  Host out{x.shape, dtype};
  Shape others;
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    if (axes.empty() || std::ranges::count(axes, axis) + std::ranges::count(axes, axis - x.shape.size()) > 0) {
      out.shape[axis] = 1;
    } else {
      others.push_back(x.shape[axis]);
    }
  }
  std::vector<Lane> groups(out.shape.numel());
  for_each_position(x.shape, [&](const Shape& at) { groups[out.offset(at)].push_back(x[at]); });
  for (const Lane& group : groups) out.values.push_back(f(group));
  if (!keepdim) out.shape = others;
  return out;
}

Host map_lanes(const Host& x, int axis, std::int64_t length, DType dtype, const std::function<Lane(const Lane&)>& f) {
  if (x.shape.empty()) return {{}, dtype, f(x.values)};
  Host out{x.shape, dtype};
  out.shape[axis] = length;
  out.values.resize(out.shape.numel());
  Shape starts = x.shape;
  starts[axis] = 1;
  for_each_position(starts, [&](Shape at) {
    Lane lane;
    for (at[axis] = 0; at[axis] < x.shape[axis]; ++at[axis]) lane.push_back(x[at]);
    lane = f(lane);
    for (at[axis] = 0; at[axis] < length; ++at[axis]) out[at] = lane.at(at[axis]);
  });
  return out;
}

std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::array<std::uint32_t, 2> key) {
  for (int i = 0; i < 10; ++i) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {static_cast<std::uint32_t>(second >> 32) ^ counter[1] ^ key[0], static_cast<std::uint32_t>(second),
               static_cast<std::uint32_t>(first >> 32) ^ counter[3] ^ key[1], static_cast<std::uint32_t>(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

Value upload(const Host& x, Device device) {
  Value out;
  with_element(x.dtype, [&]<class E>(E) {
    std::vector<E> elements(x.values.size());
    std::transform(x.values.begin(), x.values.end(), elements.begin(), [](Real v) { return static_cast<E>(v); });
    out = detail::from_host({elements.data(), elements.size(), x.dtype}, x.shape, kind_of(x.dtype), {x.dtype, device});
  });
  return out;
}

Host download(const Value& x) {
  Host out{x.shape, x.dtype};
  with_element(x.dtype, [&]<class E>(E) {
    std::vector<E> elements(x.numel());
    detail::copy_to_host("download", x, elements.data(), elements.size(), x.dtype);
    out.values.assign(elements.begin(), elements.end());
  });
  return out;
}

}  // namespace kindling::test
