#pragma once

// Flattens the arguments and results of a compiled function, and builds them up again.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/gradients.hpp"
#include "kindling/tensor.hpp"

namespace kindling::detail {

struct Packed {
  SmallVector<Value, 4> values;
  SmallVector<std::int64_t, 4> structure;  ///< lengths, and the arguments that select a plan
  std::vector<Edge> keys;                  ///< whose gradients the `Gradients` hold
};

struct Unpacker {
  const Packed& packed;
  std::size_t values = 0;
  std::size_t structure = 0;
  std::size_t keys = 0;

  const Value& next_value() { return packed.values[values++]; }
  std::int64_t next_number() { return packed.structure[structure++]; }
  const Edge& next_key() { return packed.keys[keys++]; }
};

/// `as_argument` and `as_result` say where a type may stand. The rest exists only for those that may stand somewhere.
template <class T>
struct Packing {
  static constexpr bool as_argument = false;
  static constexpr bool as_result = std::is_void_v<T>;
};

template <class... Parts>
struct PackingOfParts {
  static constexpr bool as_argument = (Packing<Parts>::as_argument && ...);
  static constexpr bool as_result = (Packing<Parts>::as_result && ...);
};

template <AnyTensor T>
struct Packing<T> : PackingOfParts<> {
  static void pack(const T& tensor, Packed& packed) { packed.values.push_back(tensor.raw()); }
  static T unpack(Unpacker& from) { return T(from.next_value()); }
};

template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
struct Packing<T> {
  static constexpr bool as_argument = true;
  static constexpr bool as_result = false;
  static void pack(T number, Packed& packed) { packed.structure.push_back(static_cast<std::int64_t>(number)); }
  static T unpack(Unpacker& from) { return static_cast<T>(from.next_number()); }
};

template <>
struct Packing<Gradients> : PackingOfParts<> {
  static void pack(const Gradients& gradients, Packed& packed);
  static Gradients unpack(Unpacker& from);
};

template <class T>
struct Packing<std::vector<T>> : PackingOfParts<T> {
  static void pack(const std::vector<T>& items, Packed& packed) {
    packed.structure.push_back(static_cast<std::int64_t>(items.size()));
    for (const auto& item : items) Packing<T>::pack(item, packed);
  }
  static std::vector<T> unpack(Unpacker& from) {
    std::vector<T> items;
    for (std::int64_t left = from.next_number(); left > 0; --left) items.push_back(Packing<T>::unpack(from));
    return items;
  }
};

template <class T>
struct Packing<std::optional<T>> : PackingOfParts<T> {
  static void pack(const std::optional<T>& item, Packed& packed) {
    packed.structure.push_back(item ? 1 : 0);
    if (item) Packing<T>::pack(*item, packed);
  }
  static std::optional<T> unpack(Unpacker& from) {
    return from.next_number() != 0 ? std::optional(Packing<T>::unpack(from)) : std::nullopt;
  }
};

template <class... Parts>
struct Packing<std::tuple<Parts...>> : PackingOfParts<Parts...> {
  static void pack(const std::tuple<Parts...>& parts, Packed& packed) {
    std::apply([&](const Parts&... part) { (Packing<Parts>::pack(part, packed), ...); }, parts);
  }
  static std::tuple<Parts...> unpack([[maybe_unused]] Unpacker& from) {
    return std::tuple<Parts...>{Packing<Parts>::unpack(from)...};  // braces evaluate from left to right
  }
};

template <class Pair, class A, class B>
struct PackingOfPair : PackingOfParts<A, B> {
  static void pack(const Pair& pair, Packed& packed) {
    const auto& [a, b] = pair;
    Packing<A>::pack(a, packed);
    Packing<B>::pack(b, packed);
  }
  static Pair unpack(Unpacker& from) { return {Packing<A>::unpack(from), Packing<B>::unpack(from)}; }
};

template <class A, class B>
struct Packing<std::pair<A, B>> : PackingOfPair<std::pair<A, B>, A, B> {};

template <class T>
struct Packing<WithIndices<T>> : PackingOfPair<WithIndices<T>, T, IntTensor> {};

}  // namespace kindling::detail
