#pragma once

// Plain arrays on the host, and the loops over them from which the references are written. Only `upload` and
// `download` call the library.

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling::test {

using enum DType;

/// Holds an element of any dtype exactly, with bits to spare for measuring the error of an f64 result.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);
/// Holds any integer element, and a sum or a quotient of two.
__extension__ using Wide = __int128;
using Lane = std::vector<Real>;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A row-major array.
struct Host {
  Shape shape = {};
  DType dtype = DType::f32;
  Lane values = {};

  /// The element at a position, which may have more axes: the array broadcasts.
  Real operator[](const Shape& at) const { return values.at(offset(at)); }
  Real& operator[](const Shape& at) { return values.at(offset(at)); }
  std::size_t offset(const Shape& at) const;
};

using Hosts = std::vector<Host>;

/// The dtypes of a kind, the default first.
std::vector<DType> dtypes_of(Kind kind);
std::vector<DType> all_dtypes();
int width_of(DType dtype);
/// The finite extremes.
Real lowest(DType dtype);
Real highest(DType dtype);
/// The distance from `value` to the next float of this dtype further from zero.
Real ulp(Real value, DType dtype);

/// `value` as an element: floats round to nearest, ints truncate and saturate.
Real rounded(Real value, DType dtype);
/// `value` modulo the range of an int dtype.
Real wrapped(Wide value, DType dtype);
/// Arithmetic in a dtype: ints wrap, bools saturate, and floats keep every bit that `Real` has.
Real plus(Real a, Real b, DType dtype);
Real times(Real a, Real b, DType dtype);
/// The order of a sort, in which NaN is the largest value.
bool precedes(Real a, Real b);

Shape broadcast(const Shape& a, const Shape& b);
/// Visits every position in row-major order.
void for_each_position(const Shape& shape, const std::function<void(const Shape&)>& visit);
Host generate(const Shape& shape, DType dtype, const std::function<Real(Shape)>& element);
/// One number for each group of elements that differ only along `axes`; none means all.
Host fold(const Host& x, const Axes& axes, bool keepdim, DType dtype, const std::function<Real(const Lane&)>& f);
/// Replaces each lane along an axis by one of `length` elements.
Host map_lanes(const Host& x, int axis, std::int64_t length, DType dtype, const std::function<Lane(const Lane&)>& f);

/// A block of Philox4x32-10, after Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::array<std::uint32_t, 2> key);

Value upload(const Host& x, Device device);
Host download(const Value& x);

}  // namespace kindling::test
