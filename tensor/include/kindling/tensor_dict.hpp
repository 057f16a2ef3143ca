#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {

/// Named tensors of any kind, in the order in which they were first set: `for (const auto& [name, value] : dict)`.
class TensorDict {
 public:
  using Entry = std::pair<std::string, Value>;

  /// Adds a tensor without its history, or replaces the one of that name in its place. Throws if it is undefined.
  template <TensorLike T>
  void set(std::string name, const T& tensor) {
    set(std::move(name), tensor.raw());
  }
  void set(std::string name, const Value& value);

  /// Throws if there is no such name, or if its tensor is of another kind.
  template <AnyTensor T = Tensor>
  T get(std::string_view name) const {
    return T(of_kind(name, T::kind));
  }
  /// The tensor with its kind erased. Throws if there is no such name.
  const Value& at(std::string_view name) const;
  bool contains(std::string_view name) const { return positions_.contains(name); }
  /// Returns whether the name was there.
  bool erase(std::string_view name);

  std::vector<std::string> names() const;
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// Notes that travel with the tensors. Files need them, and the names, to be UTF-8. Keys that start with
  /// `kindling.` are reserved.
  std::map<std::string, std::string> metadata;

 private:
  const Value& of_kind(std::string_view name, Kind kind) const;

  std::vector<Entry> entries_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

}  // namespace kindling
