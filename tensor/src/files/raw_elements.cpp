// Elements that lie in a stream as they would in memory, as in .npy and IDX files.

#include <algorithm>

#include "kindling/detail/file_input.hpp"
#include "kindling/detail/visit_dtype.hpp"

namespace kindling::detail {
namespace {

void swap_byte_order(std::span<std::byte> bytes, DType dtype) {
  visit_width(dtype, [bytes]<class Word> {
    for (auto word = bytes.begin(); word != bytes.end(); word += sizeof(Word)) std::reverse(word, word + sizeof(Word));
  });
}

}  // namespace

void normalize_bools(std::span<std::byte> bytes) {
  for (std::byte& truth : bytes) truth = std::byte{truth != std::byte{0}};
}

Value read_elements(ByteStream& stream, std::uint64_t stored_bytes, const Layout& layout, std::endian byte_order) {
  const std::size_t needed = layout.bytes();
  if (needed > std::max(stored_bytes, max_inflated_bytes)) {
    reject(layout.dtype, ' ', layout.shape, " takes more than the file holds, and more than the ",
           max_inflated_bytes >> 30, " GiB that one may inflate to");
  }
  Value tensor;
  std::size_t filled = 0;
  do {
    const std::size_t capacity = std::min<std::size_t>(needed, 4 * std::max<std::size_t>(filled, stored_bytes));
    Value larger = allocate_on_host(Layout::dense({capacity}, DType::u8));
    if (filled > 0) std::copy_n(tensor.data(), filled, larger.data());
    tensor = std::move(larger);
    filled += stream.read(tensor.data() + filled, capacity - filled);
    if (filled < capacity) {
      reject("it is truncated: ", layout.dtype, ' ', layout.shape, " takes ", needed, " bytes, and it has ", filled);
    }
  } while (filled < needed);
  if (char more = 0; stream.read(&more, 1) != 0) reject("it goes on after its ", layout.shape, " elements");

  const std::span bytes(tensor.data(), needed);
  if (byte_order != std::endian::native) swap_byte_order(bytes, layout.dtype);
  if (layout.dtype == DType::boolean) normalize_bools(bytes);
  static_cast<Layout&>(tensor) = layout;
  return tensor;
}

}  // namespace kindling::detail
