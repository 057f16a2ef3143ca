// The length of the header as a u64, the header in JSON, then the tensors' bytes. docs/checkpoints.md has the rules.

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

#include "src/files/formats.hpp"
#include "src/files/json_syntax.hpp"
#include "src/files/xxh64.hpp"

namespace kindling::detail {
namespace {

constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::uint64_t header_start = sizeof(std::uint64_t);
constexpr std::string_view metadata_key = "__metadata__";
constexpr const char* version_key = "kindling.version";
constexpr const char* checksum_key = "kindling.checksum";

/// "F32", "BOOL" and so on.
std::string type_name(DType dtype) {
  std::string name = to_string(dtype);
  for (char& c : name) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  return name;
}

DType parse_type(std::string_view tensor, const JsonToken& token) {
  for (int i = 0; i < dtype_count && token.type == JsonToken::Type::string; ++i) {
    if (token.text == type_name(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  reject(printable(tensor), " has the dtype ", token, ", which Kindling does not support");
}

/// "[2,3]".
std::string compact(const Shape& shape) {
  std::string text = to_string(shape);
  std::erase(text, ' ');
  return text;
}

/// The checksum is the sum of one hash for each tensor, so it still holds after another writer has reordered them.
Xxh64 start_hash(const std::string& name, const Layout& layout) {
  const std::string description = concat(name, ':', type_name(layout.dtype), compact(layout.shape));
  Xxh64 seed;
  seed.update(std::as_bytes(std::span(description)));
  return Xxh64(seed.digest());
}

std::string checksum_text(std::uint64_t sum) {
  char digits[16];
  const std::string hex(digits, std::to_chars(std::begin(digits), std::end(digits), sum, 16).ptr);
  return concat("xxh64:", std::string(sizeof digits - hex.size(), '0'), hex);
}

/// A tensor's place among the data.
struct Extent {
  std::string name;
  Layout layout;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

class HeaderReader : public JsonHandler {
 public:
  void take(JsonPath path, const JsonToken& token) override {
    if (path.empty()) {
      if (!token.is_object()) reject("its header is ", token, ", not an object");
    } else if (path[0] == metadata_key) {
      take_metadata(path, token, metadata);
    } else if (path.size() == 1) {
      if (!token.is_object()) reject("the entry for ", printable(path[0]), " is ", token, ", not an object");
      if (token.type == JsonToken::Type::close_object) finish_entry(path[0]);
    } else if (path[1] == "dtype") {
      dtype_ = parse_type(path[0], token);
    } else if (path[1] == "shape") {
      take_sizes(path, token, shape_);
    } else if (path[1] == "data_offsets") {
      take_sizes(path, token, offsets_);
    }
  }

  std::vector<Extent> extents;
  std::map<std::string, std::string> metadata;

 private:
  void finish_entry(const std::string& name) {
    const std::string shown = printable(name);
    if (!dtype_) reject(shown, " has no dtype");
    if (!shape_) reject(shown, " has no shape");
    if (!offsets_ || offsets_->size() != 2) reject(shown, " needs two data_offsets");
    const Layout layout = checked_layout(shown, *shape_, *dtype_);
    const std::uint64_t begin = offsets_->front();
    const std::uint64_t end = offsets_->back();
    if (end < begin || end - begin != layout.bytes()) {
      reject(shown, " is ", layout.dtype, ' ', layout.shape, ", which takes ", layout.bytes(),
             " bytes, but its data_offsets are [", begin, ", ", end, "]");
    }
    extents.push_back({name, layout, begin, end});
    dtype_.reset();
    shape_.reset();
    offsets_.reset();
  }

  std::optional<DType> dtype_;
  SizeList shape_;
  SizeList offsets_;
};

std::uint64_t read_header_length(const InputFile& file) {
  std::uint64_t length = 0;
  file.read(0, &length, sizeof length);
  if (length > max_header_bytes) {
    reject("it is not safetensors: it gives its header ", length, " bytes, and the limit is ", max_header_bytes);
  }
  if (length > file.size() - header_start) {
    reject("it is truncated: its header takes ", length, " bytes, and the whole file has ", file.size());
  }
  return length;
}

/// The extents in the order of their bytes, which must cover the data exactly.
std::vector<const Extent*> in_file_order(const std::vector<Extent>& extents, std::uint64_t data_bytes) {
  std::vector<const Extent*> ordered;
  ordered.reserve(extents.size());
  for (const Extent& extent : extents) ordered.push_back(&extent);
  std::sort(ordered.begin(), ordered.end(),
            [](const Extent* a, const Extent* b) { return std::pair(a->begin, a->end) < std::pair(b->begin, b->end); });
  std::uint64_t covered = 0;
  for (const Extent* extent : ordered) {
    if (extent->begin < covered) reject("the data of ", printable(extent->name), " overlaps another tensor's");
    if (extent->begin > covered) reject("there is a gap before the data of ", printable(extent->name));
    covered = extent->end;
  }
  if (covered > data_bytes) reject("it is truncated: its tensors take ", covered, " bytes, and it has ", data_bytes);
  if (covered < data_bytes) reject("it has ", data_bytes - covered, " bytes after its last tensor");
  return ordered;
}

/// Reads straight into the tensor, and hashes each piece while it is still in cache.
void read_elements(const InputFile& file, std::uint64_t position, const Value& tensor, Xxh64* hash) {
  constexpr std::size_t piece_bytes = 256 << 10;
  const std::span<std::byte> bytes(tensor.data(), tensor.bytes());
  for (std::size_t done = 0; done < bytes.size(); done += piece_bytes) {
    const std::span<std::byte> piece = bytes.subspan(done, std::min(piece_bytes, bytes.size() - done));
    file.read(position + done, piece.data(), piece.size());
    if (hash != nullptr) hash->update(piece);
    if (tensor.dtype != DType::boolean) continue;
    for (std::byte& truth : piece) truth = std::byte{truth != std::byte{0}};
  }
}

/// The widest elements first, which keeps every tensor aligned for readers that map the file.
std::vector<const TensorDict::Entry*> in_writing_order(const TensorDict& dict) {
  std::vector<const TensorDict::Entry*> ordered;
  for (std::size_t width = 8; width > 0; width /= 2) {
    for (const auto& entry : dict) {
      if (size_of(entry.second.dtype) == width) ordered.push_back(&entry);
    }
  }
  return ordered;
}

/// The rest of the header, after Kindling's own metadata.
std::string describe(const TensorDict& dict, const std::vector<const TensorDict::Entry*>& ordered) {
  std::string text;
  for (const auto& [key, note] : dict.metadata) {
    if (key == version_key || key == checksum_key) reject("the metadata key ", key, " is reserved");
    text += concat(',', json_string(key), ':', json_string(note));
  }
  text += '}';

  std::map<std::string_view, std::uint64_t> begins;
  std::uint64_t covered = 0;
  for (const auto* entry : ordered) begins[entry->first] = std::exchange(covered, covered + entry->second.bytes());
  for (const auto& [name, tensor] : dict) {
    if (name == metadata_key) reject("safetensors reserves the name ", name);
    text +=
        concat(',', json_string(name), R"(:{"dtype":")", type_name(tensor.dtype), R"(","shape":)",
               compact(tensor.shape), R"(,"data_offsets":[)", begins[name], ',', begins[name] + tensor.bytes(), "]}");
  }
  return text + '}';
}

}  // namespace

TensorDict read_safetensors(const InputFile& file, const ReadOptions& options) {
  const std::uint64_t header_bytes = read_header_length(file);
  HeaderReader header;
  parse_json(file, header_start, header_bytes, header);
  if (const auto version = header.metadata.extract(version_key)) check_format_version(version.mapped());
  const auto checksum = header.metadata.extract(checksum_key);
  const bool verify = checksum && options.verify_checksum;
  const std::uint64_t data_start = header_start + header_bytes;
  const std::vector<const Extent*> ordered = in_file_order(header.extents, file.size() - data_start);

  TensorDict dict;
  dict.metadata = std::move(header.metadata);
  for (const Extent& extent : header.extents) dict.set(extent.name, allocate_on_host(extent.layout));
  std::uint64_t sum = 0;
  for (const Extent* extent : ordered) {
    Xxh64 hash = start_hash(extent->name, extent->layout);
    read_elements(file, data_start + extent->begin, dict.at(extent->name), verify ? &hash : nullptr);
    sum += hash.digest();
  }
  if (verify && checksum.mapped() != checksum_text(sum)) {
    reject(
        "it is damaged: its tensors do not match its checksum. If another program changed them on purpose, pass "
        "{.verify_checksum = false}");
  }
  return dict;
}

void write_safetensors(OutputFile& file, const TensorDict& dict) {
  const std::vector<const TensorDict::Entry*> ordered = in_writing_order(dict);
  std::string header =
      concat("{\"", metadata_key, "\":{\"", version_key, "\":\"", format_version, "\",\"", checksum_key, "\":\"");
  const std::uint64_t checksum_position = header_start + header.size();
  header += concat(checksum_text(0), '"', describe(dict, ordered));
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const std::uint64_t header_bytes = header.size();
  if (header_bytes > max_header_bytes) {
    reject("its names and metadata take ", header_bytes, " bytes, and the limit is ", max_header_bytes);
  }
  file.append(std::as_bytes(std::span(&header_bytes, 1)));
  file.append(header);

  std::uint64_t sum = 0;
  for (const auto* entry : ordered) {
    Xxh64 hash = start_hash(entry->first, entry->second);
    for_each_piece(entry->second, [&](std::span<const std::byte> piece) {
      hash.update(piece);
      file.append(piece);
    });
    sum += hash.digest();
  }
  const std::string checksum = checksum_text(sum);
  file.overwrite(checksum_position, std::as_bytes(std::span(checksum)));
}

}  // namespace kindling::detail
