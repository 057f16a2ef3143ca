// A magic string, a version, the length of the header, the header as a Python dict, then the elements.

#include "src/files/npy.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

#include "src/files/formats.hpp"
#include "src/files/pieces.hpp"

namespace kindling::detail {
namespace {

constexpr std::uint32_t max_header_bytes = 65'535;

/// "f4", "b1" and so on.
std::string type_code(DType dtype) {
  const char integer = is_unsigned(dtype) ? 'u' : 'i';
  const char number = kind_of(dtype) == Kind::floating ? 'f' : integer;
  return concat(dtype == DType::boolean ? 'b' : number, size_of(dtype));
}

/// What NumPy means by a type code for which Kindling has no dtype.
std::string_view meaning_of(std::string_view code) {
  if (code == "V2") return "opaque, and how NumPy saves bf16";
  switch (code.empty() ? '?' : code.front()) {
    case 'c': return "complex numbers";
    case 'S':
    case 'U': return "strings";
    case 'O': return "pickled Python objects";
    case 'M':
    case 'm': return "dates or times";
    default: return "no common number type";
  }
}

struct ElementType {
  DType dtype;
  std::endian byte_order;
};

ElementType parse_descr(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (int i = 0; i < dtype_count; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype == DType::bf16 || code != type_code(dtype)) continue;
    return {dtype, descr.starts_with('>') ? std::endian::big : std::endian::little};
  }
  reject("it has the dtype '", printable(descr), "' (", meaning_of(code), "), which Kindling does not support");
}

struct Header {
  Layout layout;
  std::endian byte_order;
};

/// Reads the little of Python that a header uses: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() && {
    each_item("{", "}", [this] { entry(); });
    skip_space();
    if (!rest_.empty()) reject_syntax("nothing more");
    if (!type_ || !fortran_order_ || !shape_) reject("its header needs 'descr', 'fortran_order' and 'shape'");

    if (!*fortran_order_) return {checked_layout("its array", *shape_, type_->dtype), type_->byte_order};
    std::reverse(shape_->begin(), shape_->end());
    Layout layout = checked_layout("its array", *shape_, type_->dtype);
    std::reverse(layout.shape.begin(), layout.shape.end());
    std::reverse(layout.strides.begin(), layout.strides.end());
    return {layout, type_->byte_order};
  }

 private:
  void entry() {
    const std::string_view key = quoted();
    expect(":");
    if (key == "descr" && !type_) {
      if (accept("[")) reject("it has a structured dtype, which Kindling does not support; save each field by itself");
      type_ = parse_descr(quoted());
    } else if (key == "fortran_order" && !fortran_order_) {
      fortran_order_ = truth();
    } else if (key == "shape" && !shape_) {
      shape_.emplace();
      each_item("(", ")", [this] { shape_->push_back(size()); });
    } else {
      reject("its header has the key '", printable(key), "', which is unknown or repeated");
    }
  }

  /// Items between brackets, with commas between them and perhaps after the last.
  void each_item(std::string_view open, std::string_view close, const auto& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view quoted() {
    skip_space();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) reject_syntax("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(1, end - 1);
  }

  bool truth() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    reject_syntax("True or False");
  }

  std::uint64_t size() {
    skip_space();
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) reject_syntax("a size");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // from Python 2
    return number;
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject_syntax(concat('"', token, '"'));
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[noreturn]] void reject_syntax(std::string_view wanted) const {
    reject("its header is not valid: it needs ", wanted, " where it has \"", printable(rest_.substr(0, 20)), '"');
  }

  std::string_view rest_;
  std::optional<ElementType> type_;
  std::optional<bool> fortran_order_;
  std::optional<std::vector<std::uint64_t>> shape_;
};

Header read_header(ByteStream& stream) {
  const auto take = [&](std::size_t count) {
    std::string bytes(count, '\0');
    if (stream.read(bytes.data(), count) < count) reject("it is truncated: it ends within its header");
    return bytes;
  };
  const auto take_number = [&](std::size_t width) {
    std::uint32_t number = 0;
    take(width).copy(reinterpret_cast<char*>(&number), width);
    return number;
  };
  if (take(npy_magic.size()) != npy_magic) reject("it is not a NumPy array, which starts with ", printable(npy_magic));
  const std::uint32_t major = take_number(1);
  const std::uint32_t minor = take_number(1);
  if (major < 1 || major > 3 || minor != 0) {
    reject("it has .npy version ", major, '.', minor, ", and this Kindling reads 1.0, 2.0 and 3.0");
  }
  const std::uint32_t length = take_number(major == 1 ? 2 : 4);
  if (length > max_header_bytes) reject("it gives its header ", length, " bytes, and the limit is ", max_header_bytes);
  return HeaderParser(take(length)).parse();
}

class WholeFile final : public ByteStream {
 public:
  explicit WholeFile(const InputFile& file) : file_(file) {}

  std::size_t read(void* to, std::size_t count) override {
    count = std::min<std::uint64_t>(count, file_.size() - position_);
    file_.read(position_, to, count);
    position_ += count;
    return count;
  }

 private:
  const InputFile& file_;
  std::uint64_t position_ = 0;
};

}  // namespace

Value read_array(ByteStream& stream, std::uint64_t stored_bytes) {
  const auto [layout, byte_order] = read_header(stream);
  return read_elements(stream, stored_bytes, layout, byte_order);
}

std::string array_header(std::string_view name, const Layout& layout) {
  if (layout.dtype == DType::bf16) {
    reject(printable(name), " is bf16, for which NumPy has no type; cast it to f32, or use .safetensors");
  }
  const std::string sizes = listed(layout.shape);
  std::string dict = concat("{'descr': '", size_of(layout.dtype) == 1 ? '|' : '<', type_code(layout.dtype),
                            "', 'fortran_order': False, 'shape': (", sizes, layout.rank() == 1 ? "," : "", "), }");

  constexpr std::size_t alignment = 64;
  const std::string start = concat(npy_magic, '\1', '\0');
  const std::size_t unpadded = start.size() + sizeof(std::uint16_t) + dict.size() + 1;
  dict.append(-unpadded % alignment, ' ').push_back('\n');
  return start + bytes_of(static_cast<std::uint16_t>(dict.size())) + dict;
}

TensorDict read_npy(const InputFile& file, const ReadOptions& /*options*/) {
  WholeFile stream(file);
  TensorDict dict;
  dict.set(unnamed_tensor, read_array(stream, file.size()));
  return dict;
}

void write_npy(OutputFile& file, const TensorDict& dict) {
  if (dict.size() != 1) reject("a .npy file holds one tensor, not ", dict.size(), "; use .npz");
  if (!dict.metadata.empty()) reject("a .npy file has no place for metadata; use .npz");
  const auto& [name, tensor] = *dict.begin();
  file.append(array_header(name, tensor));
  for_each_piece(tensor, [&](std::span<const std::byte> piece) { file.append(piece); });
}

}  // namespace kindling::detail
