#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

template <class T>
inline constexpr bool is_tensor_tuple = false;
template <AnyTensor First, AnyTensor... Rest>
inline constexpr bool is_tensor_tuple<std::tuple<First, Rest...>> = true;

template <class D>
using SampleOf = std::remove_cvref_t<decltype(std::declval<const D&>()[std::int64_t{}])>;

template <AnyTensor... Tensors>
std::vector<Value> values_of(const std::tuple<Tensors...>& tensors) {
  return std::apply([](const Tensors&... each) { return std::vector<Value>{each.raw()...}; }, tensors);
}

/// The length of the tensors' first axes. Throws, in the name of `who`, unless they have one in common.
std::int64_t common_sample_count(std::string_view who, std::span<const Value> tensors);

}  // namespace detail

namespace data {

/// Samples that are made on demand: a class with a const `size()`, and a const `operator[]` that gives a tuple of
/// tensors. A `Loader` calls that from its own threads, several at once if it has more than one worker.
template <class D>
concept Dataset = detail::is_tensor_tuple<detail::SampleOf<D>> && requires(const D& dataset) {
  { dataset.size() } -> std::integral;
};

}  // namespace data
}  // namespace kindling
