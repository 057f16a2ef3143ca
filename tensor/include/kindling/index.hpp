#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "kindling/shape.hpp"
#include "kindling/value.hpp"

namespace kindling {

class BoolTensor;
class IntTensor;

/// Python's `start:stop:step`. Leave a bound out with `{}`; a negative step walks backwards.
struct Slice {
  std::optional<Dim> start = std::nullopt;
  std::optional<Dim> stop = std::nullopt;
  Dim step = 1;
};

namespace detail {

struct NewAxisTag {};
struct EllipsisTag {};

}  // namespace detail

/// Inserts an axis of size 1, like Python's `None`.
inline constexpr detail::NewAxisTag NewAxis;  // NOLINT(readability-identifier-naming)
/// Stands for all the axes that the other indices leave, like Python's `...`.
inline constexpr detail::EllipsisTag Ellipsis;  // NOLINT(readability-identifier-naming)

/// One entry of a subscript, with PyTorch's meaning. That is NumPy's, except that integers drop their axes before
/// tensors are looked at, and that only a remaining axis, never an empty `Ellipsis`, separates two tensors.
struct Index {
  template <Integer I>
  Index(I position) : Index(Dim(position)) {}
  explicit Index(Dim position);
  Index(const Slice& slice);
  Index(detail::NewAxisTag tag);
  Index(detail::EllipsisTag tag);
  Index(const IntTensor& positions);
  Index(const BoolTensor& mask);

  std::variant<Dim, Slice, detail::NewAxisTag, detail::EllipsisTag, Value> entry;
};

/// A whole subscript: `{Slice{}, 0}`.
using Indices = std::vector<Index>;

}  // namespace kindling
