#include "src/files/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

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

void Mapping::fetch([[maybe_unused]] std::span<std::byte> bytes) {
#ifdef MADV_POPULATE_READ
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(bytes.data()) % getpagesize();
  madvise(bytes.data() - into_page, into_page + bytes.size(), MADV_POPULATE_READ);  // only a hint
#endif
}

}  // namespace kindling::detail
