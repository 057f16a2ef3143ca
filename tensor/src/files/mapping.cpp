#include "src/files/mapping.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "kindling/detail/value_ops.hpp"

namespace kindling::detail {

Mapping::Mapping(const InputFile& file) {
  void* address = mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED) reject("it cannot be mapped: ", std::generic_category().message(errno));
  memory_.reset(address, [size = file.size()](void* memory) { munmap(memory, size); });
}

Value Mapping::tensor_at(std::uint64_t position, const Layout& layout) const {
  const std::byte* first = static_cast<const std::byte*>(memory_.get()) + position;
  Value tensor = borrow({first, static_cast<std::size_t>(layout.numel()), layout.dtype, memory_}, layout.shape);
  tensor.storage->borrowed = true;
  return tensor;
}

void Mapping::fault_in(std::span<const std::byte> bytes) {
  constexpr std::size_t mapped_by_one_fault = 64 << 10;
  for (std::size_t at = 0; at < bytes.size(); at += mapped_by_one_fault) {
    [[maybe_unused]] const std::byte touched = static_cast<const volatile std::byte&>(bytes[at]);
  }
}

}  // namespace kindling::detail
