// A zip archive with a member NAME.npy for each tensor. Metadata goes in the archive's comment, which NumPy ignores.

#include "src/files/formats.hpp"
#include "src/files/json_syntax.hpp"
#include "src/files/npy.hpp"
#include "src/files/pieces.hpp"
#include "src/files/seal.hpp"
#include "src/files/zip.hpp"

namespace kindling::detail {
namespace {

constexpr std::string_view suffix = ".npy";
/// Each member has zip's own CRC, so the seal covers the metadata alone.
constexpr std::uint64_t no_tensor_hashes = 0;

Metadata read_metadata(const InputFile& file, std::string_view comment, const ReadOptions& options) {
  struct Collector : JsonHandler {
    void take(JsonPath path, const JsonToken& token) override {
      if (!path.empty()) take_note(path[0], token, metadata);
    }
    Metadata metadata;
  } collector;
  if (comment.find(version_key) == std::string_view::npos && comment.find(checksum_key) == std::string_view::npos)
    return {};
  parse_json(file, file.size() - comment.size(), comment.size(), collector);
  Seal(collector.metadata, options).check(no_tensor_hashes);
  return std::move(collector.metadata);
}

Value read_member(const InputFile& file, const zip::Member& member, const ReadOptions& options) {
  try {
    return read_array(*zip::open(file, member, options.verify_checksum), member.stored_bytes);
  } catch (const FileFault& fault) {
    reject("in ", printable(member.name), ": ", fault.what());
  }
}

}  // namespace

TensorDict read_npz(const InputFile& file, const ReadOptions& options) {
  const zip::Directory directory = zip::read_directory(file);
  TensorDict dict;
  dict.metadata = read_metadata(file, directory.comment, options);
  for (const zip::Member& member : directory.members) {
    if (member.is_folder()) continue;
    const std::string name =
        member.name.substr(0, member.name.size() - (member.name.ends_with(suffix) ? suffix.size() : 0));
    require_utf8(name);
    if (dict.contains(name)) reject("it has two arrays named ", printable(name));
    dict.set(name, read_member(file, member, options));
  }
  return dict;
}

void write_npz(OutputFile& file, const TensorDict& dict) {
  const std::string comment = sealed_json(dict.metadata, no_tensor_hashes);
  if (comment.size() > zip::max_text_bytes) {
    reject("its metadata takes ", comment.size(), " bytes, and a .npz file has room for ", zip::max_text_bytes,
           "; use .safetensors");
  }
  zip::Writer archive(file);
  for (const auto& [name, tensor] : dict) {
    require_utf8(name);
    const std::string header = array_header(name, tensor);
    archive.begin_member(concat(name, suffix));
    archive.append(std::as_bytes(std::span(header)));
    for_each_piece(tensor, [&](std::span<const std::byte> piece) { archive.append(piece); });
    archive.end_member();
  }
  archive.finish(comment);
}

}  // namespace kindling::detail
