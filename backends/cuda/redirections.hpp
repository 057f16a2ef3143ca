#pragma once

#include <utility>
#include <vector>

#include "kindling/value.hpp"

namespace kindling::detail::cuda {

/// Points placeholders at other memory for a scope.
class Redirections {
 public:
  Redirections() = default;
  Redirections(const Redirections&) = delete;
  Redirections& operator=(const Redirections&) = delete;
  ~Redirections() {
    for (const auto& [placeholder, address] : real_) placeholder->data = address;
  }

  void add(Storage& placeholder, std::byte* address) {
    real_.emplace_back(&placeholder, placeholder.data);
    placeholder.data = address;
  }

 private:
  std::vector<std::pair<Storage*, std::byte*>> real_;
};

}  // namespace kindling::detail::cuda
