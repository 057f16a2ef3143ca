#include "kindling/shape.hpp"

#include <ostream>

#include "kindling/detail/fail.hpp"

namespace kindling {
namespace detail {

void throw_dimension_too_large(std::uint64_t value) { fail("shape", "the size ", value, " overflows 63 bits"); }

void throw_rank_too_large() { fail("shape", "the rank of a tensor can be at most ", max_rank, "; merge some axes"); }

void throw_no_such_axis(std::int64_t axis, int rank) { fail("shape", "there is no axis ", axis, " in rank ", rank); }

}  // namespace detail

Shape Shape::between(int first, int last) const {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push_back((*this)[axis]);
  return part;
}

Shape Shape::replace(int first, int last, const Shape& replacement) const {
  Shape result = between(0, first);
  for (const std::int64_t size : replacement) result.push_back(size);
  for (int axis = last; axis < rank_; ++axis) result.push_back((*this)[axis]);
  return result;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace kindling
