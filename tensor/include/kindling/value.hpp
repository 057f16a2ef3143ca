#pragma once

#include <span>
#include <utility>

#include "kindling/detail/array.hpp"
#include "kindling/detail/node.hpp"
#include "kindling/detail/small_vector.hpp"

namespace kindling {

/// Keeps a buffer alive.
using StorageRef = detail::Ref<detail::Storage>;

/// A tensor of any kind, as backends see it. `x.raw()` gives one, and `Tensor(value)` and its kin go back. It has
/// `shape`, `dtype`, `rank()`, `numel()`, `bytes()`, `device()` and `defined()`, and `is_scalar` is set for a host
/// number.
struct Value : detail::Array {
  Value() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the object before initialising it
  Value(const Array& array, detail::Edge edge = {}) : Array(array), edge(std::move(edge)) {}
  Value(Array&& array, detail::Edge edge = {}) : Array(std::move(array)), edge(std::move(edge)) {}

  /// Set only on tracked floats.
  detail::Edge edge;
};

/// An op's outputs: a range with `size()` and `[]`.
using Values = detail::SmallVector<Value, 2>;

}  // namespace kindling
