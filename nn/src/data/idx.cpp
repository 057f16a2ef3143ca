// Two zero bytes, a type, a rank, a big-endian u32 for each axis, then big-endian elements in row-major order.

#include "kindling/data/idx.hpp"

#include <array>
#include <vector>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {
namespace {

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
    return read_elements(reader, file.size(), layout, std::endian::big);
  } catch (const FileFault& fault) {
    fail("read_idx", "cannot read ", printable(path), ": ", fault.what());
  }
}

}  // namespace kindling::detail
