// Two zero bytes, a type, a rank, a big-endian u32 for each axis, then big-endian elements in row-major order.

#include "kindling/data/idx.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {
namespace {

constexpr std::size_t max_inflated_bytes = std::size_t{64} << 30;

std::array<std::uint8_t, 4> read_word(InflatingReader& reader) {
  std::array<std::uint8_t, 4> word = {};
  if (reader.read(word.data(), word.size()) < word.size()) reject("it is truncated: it ends within its header");
  return word;
}

DType dtype_for(int code) {
  switch (code) {
    case 0x08: return DType::u8;
    case 0x09: return DType::i8;
    case 0x0B: return DType::i16;
    case 0x0C: return DType::i32;
    case 0x0D: return DType::f32;
    case 0x0E: return DType::f64;
    default: reject("it is not an IDX file: there is no element type ", code);
  }
}

Layout read_header(InflatingReader& reader) {
  const auto magic = read_word(reader);
  if (magic[0] != 0 || magic[1] != 0) reject("it is not an IDX file, which starts with two zero bytes");
  const DType dtype = dtype_for(magic[2]);
  std::vector<std::uint64_t> sizes(magic[3]);
  for (std::uint64_t& size : sizes) {
    for (const std::uint8_t byte : read_word(reader)) size = size << 8 | byte;
  }
  return checked_layout("its tensor", sizes, dtype);
}

/// The buffer starts at a size that the file's own justifies, and grows only as data arrives to bear the header out.
Value read_elements(InflatingReader& reader, const Layout& layout, std::uint64_t file_bytes) {
  const std::size_t needed = layout.bytes();
  if (needed > std::max<std::size_t>(file_bytes, max_inflated_bytes)) {
    reject(layout.dtype, ' ', layout.shape,
           " takes more than the file holds, and more than the 64 GiB that one may inflate to");
  }
  Value buffer;
  std::size_t filled = 0;
  do {
    const std::size_t capacity = std::min<std::size_t>(needed, 4 * std::max<std::size_t>(filled, file_bytes));
    Value larger = allocate_on_host(Layout::dense({capacity}, DType::u8));
    if (filled > 0) std::copy_n(buffer.data(), filled, larger.data());
    buffer = std::move(larger);
    filled += reader.read(buffer.data() + filled, capacity - filled);
    if (filled < capacity) {
      reject("it is truncated: ", layout.dtype, ' ', layout.shape, " takes ", needed, " bytes, and it has ", filled);
    }
  } while (filled < needed);

  if (char more = 0; reader.read(&more, 1) != 0) reject("it goes on after its ", layout.shape, " elements");
  static_cast<Layout&>(buffer) = layout;
  return buffer;
}

void swap_byte_order(const Value& tensor) {
  const std::size_t width = size_of(tensor.dtype);
  if (width == 1) return;
  std::byte* const end = tensor.data() + tensor.bytes();
  for (std::byte* element = tensor.data(); element != end; element += width) std::reverse(element, element + width);
}

}  // namespace

Value read_idx(const std::string& path, Kind kind) {
  try {
    const InputFile file(path);
    InflatingReader reader(file);
    const Layout layout = read_header(reader);
    if (kind_of(layout.dtype) != kind) {
      reject("it holds ", layout.dtype, "; use ",
             kind == Kind::integer ? "read_idx<Tensor>(path)" : "read_idx(path).to_float()");
    }
    Value tensor = read_elements(reader, layout, file.size());
    swap_byte_order(tensor);
    return tensor;
  } catch (const FileFault& fault) {
    fail("read_idx", "cannot read ", printable(path), ": ", fault.what());
  }
}

}  // namespace kindling::detail
