#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {

/// A whole file as read-only memory, which lasts as long as this or any tensor over it.
class Mapping {
 public:
  explicit Mapping(const InputFile& file);

  /// Whether elements of this dtype can be used where they lie. Bools cannot, since they may need normalising.
  static bool suits(DType dtype, std::uint64_t position) {
    return dtype != DType::boolean && position % size_of(dtype) == 0;
  }
  Value tensor_at(std::uint64_t position, const Layout& layout) const;
  /// Takes the page faults of some mapped bytes now, so that none breaks up the pass over them that follows.
  static void fault_in(std::span<const std::byte> bytes);

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace kindling::detail
