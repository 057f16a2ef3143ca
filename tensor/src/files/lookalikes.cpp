// Files that are not what their owner takes them for.

#include <algorithm>
#include <cstring>

#include "src/files/formats.hpp"
#include "src/files/npy.hpp"
#include "src/files/zip_records.hpp"

namespace kindling::detail {
namespace {

using namespace std::string_view_literals;

std::string python_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) literal.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return printable(literal) + '"';
}

[[noreturn]] void reject_pickle(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  const bool keep_whole = dot == std::string::npos || path[dot] == '/' || has_extension(path, ".safetensors");
  const std::string converted = (keep_whole ? path : path.substr(0, dot)) + ".safetensors";
  reject(
      "it is a PyTorch pickle, which only Python can open. Convert it there (if it holds more than a state_dict, pick "
      "that "
      "out after torch.load, as with [\"model\"]):\n",
      "  import torch; from safetensors.torch import save_file\n",
      "  save_file({k: v.contiguous().clone() for k, v in torch.load(", python_string(path),
      ", map_location=\"cpu\", weights_only=True).items()}, ", python_string(converted), ")");
}

/// The name of a zip archive's first member; empty for any other file.
std::string_view first_member(std::string_view start) {
  zip::LocalHeader header;
  if (start.size() < sizeof header) return {};
  std::memcpy(static_cast<void*>(&header), start.data(), sizeof header);
  return has_signature(header) ? start.substr(sizeof header, header.member.name_length) : "";
}

bool is_pickle(const std::string& path, std::string_view start) {
  constexpr std::string_view before_pytorch_zipped = "\x80\x02\x8A\x0A";
  return has_extension(path, ".pt") || has_extension(path, ".pth") || first_member(start).ends_with("/data.pkl") ||
         start.starts_with(before_pytorch_zipped);
}

/// The extension of the format that a file plainly has; empty if that is not plain.
std::string_view extension_for(std::string_view start) {
  if (start.starts_with(npy_magic)) return ".npy";
  if (first_member(start).ends_with(".npy")) return ".npz";
  if (start.size() <= 8) return {};
  // The length of a safetensors header ends in zeros, which JSON never has.
  if (start.substr(4, 5) == "\0\0\0\0{"sv) return ".safetensors";
  return start.starts_with('{') && start.find('\0') == std::string_view::npos ? ".json" : "";
}

}  // namespace

void reject_lookalikes(const std::string& path, const InputFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 512), '\0');
  file.read(0, start.data(), start.size());
  if (is_pickle(path, start)) reject_pickle(path);
  if (start.empty()) reject("it is empty");
  if (start.starts_with("version https://git-lfs")) reject("it is a Git LFS pointer; fetch the file with git lfs pull");
  if (start.starts_with("<!DOCTYPE") || start.starts_with("<!doctype") || start.starts_with("<html")) {
    reject("it is a web page, as a failed download leaves");
  }
  if (const std::string_view actual = extension_for(start); !actual.empty() && !has_extension(path, actual)) {
    reject("it looks like a ", actual, " file; rename it, since the extension picks the format");
  }
}

}  // namespace kindling::detail
