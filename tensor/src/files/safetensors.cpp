// The length of the header as a u64, the header in JSON, then the tensors' bytes. docs/formats.md has the rules.

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>
#include <vector>

#include "kindling/detail/hardware.hpp"
#include "src/files/formats.hpp"
#include "src/files/json_syntax.hpp"
#include "src/files/mapping.hpp"
#include "src/files/pieces.hpp"
#include "src/files/seal.hpp"

namespace kindling::detail {
namespace {

constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::uint64_t header_start = sizeof(std::uint64_t);
constexpr std::string_view metadata_key = "__metadata__";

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

std::string label_of(const std::string& name, const Layout& layout) {
  return concat(name, ':', type_name(layout.dtype), compact(layout.shape));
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
  Metadata metadata;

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

/// As much of a tensor as one thread takes at a time.
struct Stretch {
  static constexpr std::size_t bytes = 64 * LabelledHash::block_bytes;

  const Extent* extent;
  std::uint64_t offset;  ///< in the tensor's bytes
};

/// Even an empty tensor has one.
std::vector<Stretch> stretches_of(const std::vector<const Extent*>& extents) {
  std::vector<Stretch> stretches;
  for (const Extent* extent : extents) {
    for (std::uint64_t at = 0; at == 0 || at < extent->layout.bytes(); at += Stretch::bytes)
      stretches.push_back({extent, at});
  }
  return stretches;
}

/// Reads straight into a tensor's bytes, and hashes each piece while it is still in cache.
void read_into(const InputFile& file, std::uint64_t position, std::span<std::byte> bytes, LabelledHash* hash) {
  constexpr std::size_t piece_bytes = 256 << 10;
  for (std::size_t done = 0; done < bytes.size(); done += piece_bytes) {
    const std::span<std::byte> piece = bytes.subspan(done, std::min(piece_bytes, bytes.size() - done));
    file.read(position + done, piece.data(), piece.size());
    if (hash != nullptr) hash->update(piece);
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

/// The header's entries for the tensors, each after a comma.
std::string describe(const TensorDict& dict, const std::vector<const TensorDict::Entry*>& ordered) {
  std::map<std::string_view, std::uint64_t> begins;
  std::uint64_t covered = 0;
  for (const auto* entry : ordered) begins[entry->first] = std::exchange(covered, covered + entry->second.bytes());
  std::string text;
  for (const auto& [name, tensor] : dict) {
    if (name == metadata_key) reject("safetensors reserves the name ", name);
    text +=
        concat(',', json_string(name), R"(:{"dtype":")", type_name(tensor.dtype), R"(","shape":)",
               compact(tensor.shape), R"(,"data_offsets":[)", begins[name], ',', begins[name] + tensor.bytes(), "]}");
  }
  return text;
}

/// The sum of `f` over the stretches. In a large file other threads take some of them.
template <class F>
std::uint64_t sum_in_parallel(const std::vector<Stretch>& stretches, std::uint64_t file_bytes, const F& f) {
  constexpr std::uint64_t worth_a_thread = 16 << 20;
  constexpr std::uint64_t enough_for_memory = 8;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::uint64_t sum = 0;
    for (std::size_t i = next++; i < stretches.size(); i = next++) sum += f(stretches[i]);
    return sum;
  };
  const auto allowed = static_cast<std::uint64_t>(Device::cpu().backend().hardware().thread_count());
  const auto threads = std::min<std::uint64_t>({file_bytes / worth_a_thread, allowed, enough_for_memory});
  std::vector<std::future<std::uint64_t>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(std::launch::async | std::launch::deferred, work));
  std::uint64_t sum = work();
  for (auto& other : others) sum += other.get();
  return sum;
}

}  // namespace

TensorDict read_safetensors(const InputFile& file, const ReadOptions& options) {
  const std::uint64_t header_bytes = read_header_length(file);
  HeaderReader header;
  parse_versioned_json(file, header_start, header_bytes, header, {std::string(metadata_key), version_key});
  const Seal seal(header.metadata, options);
  const std::uint64_t data_start = header_start + header_bytes;
  const std::vector<const Extent*> ordered = in_file_order(header.extents, file.size() - data_start);

  TensorDict dict;
  dict.metadata = std::move(header.metadata);
  std::optional<Mapping> mapping;
  if (options.mapped) mapping.emplace(file);
  const auto is_mapped = [&](const Extent& extent) {
    return mapping && Mapping::suits(extent.layout.dtype, data_start + extent.begin);
  };
  for (const Extent& extent : header.extents) {
    dict.set(extent.name, mapping && is_mapped(extent) ? mapping->tensor_at(data_start + extent.begin, extent.layout)
                                                       : allocate_on_host(extent.layout));
  }
  const std::uint64_t sum = sum_in_parallel(stretches_of(ordered), file.size(), [&](const Stretch& stretch) {
    const auto& [extent, offset] = stretch;
    const Value& tensor = dict.at(extent->name);
    const std::span bytes(tensor.data() + offset, std::min(Stretch::bytes, tensor.bytes() - offset));
    LabelledHash hash(label_of(extent->name, tensor), offset / LabelledHash::block_bytes);
    if (!is_mapped(*extent)) {
      read_into(file, data_start + extent->begin + offset, bytes, seal.is_checked() ? &hash : nullptr);
      if (tensor.dtype == DType::boolean) normalize_bools(bytes);
    } else if (seal.is_checked()) {
      Mapping::fault_in(bytes);
      hash.update(bytes);
    }
    return hash.digest();
  });
  seal.check(sum);
  return dict;
}

void write_safetensors(OutputFile& file, const TensorDict& dict) {
  const std::vector<const TensorDict::Entry*> ordered = in_writing_order(dict);
  const auto opening = [&](std::uint64_t sum) {
    return concat("{\"", metadata_key, "\":", sealed_json(dict.metadata, sum));
  };
  std::string header = concat(opening(0), describe(dict, ordered), '}');
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const std::uint64_t header_bytes = header.size();
  if (header_bytes > max_header_bytes) {
    reject("its names and metadata take ", header_bytes, " bytes, and the limit is ", max_header_bytes);
  }
  file.append(bytes_of(header_bytes));
  file.append(header);

  std::uint64_t sum = 0;
  for (const auto* entry : ordered) {
    LabelledHash hash(label_of(entry->first, entry->second));
    for_each_piece(entry->second, [&](std::span<const std::byte> piece) {
      hash.update(piece);
      file.append(piece);
    });
    sum += hash.digest();
  }
  file.overwrite(header_start, opening(sum));
}

}  // namespace kindling::detail
