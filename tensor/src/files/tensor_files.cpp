#include "kindling/tensor_files.hpp"

#include <algorithm>
#include <charconv>

#include "src/files/formats.hpp"

namespace kindling {
namespace detail {
namespace {

struct Format {
  std::string_view extension;
  TensorDict (*read)(const InputFile& file, const ReadOptions& options);
  void (*write)(OutputFile& file, const TensorDict& dict);
};

constexpr Format formats[] = {
    {".safetensors", read_safetensors, write_safetensors},
    {".json", read_json, write_json},
};

bool has_extension(std::string_view path, std::string_view extension) {
  const auto same = [](char lower, char any) { return lower == (any >= 'A' && any <= 'Z' ? any - 'A' + 'a' : any); };
  return path.size() >= extension.size() && std::equal(extension.rbegin(), extension.rend(), path.rbegin(), same);
}

const Format& format_of(std::string_view path) {
  std::string known;
  for (const Format& format : formats) {
    if (has_extension(path, format.extension)) return format;
    known.append(known.empty() ? "" : " or ").append(format.extension);
  }
  reject("the extension picks the format, and must be ", known);
}

std::string python_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) literal.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return printable(literal) + '"';
}

[[noreturn]] void reject_pickle(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  const bool keep_whole = dot == std::string::npos || path[dot] == '/' || has_extension(path, ".safetensors");
  const std::string converted = (keep_whole ? path : path.substr(0, dot)) + ".safetensors";
  reject("it is a PyTorch pickle, which only Python can open. Convert it there:\n",
         "  import torch; from safetensors.torch import save_file\n",
         "  save_file({k: v.contiguous().clone() for k, v in torch.load(", python_string(path),
         ", map_location=\"cpu\", weights_only=True).items()}, ", python_string(converted), ")");
}

/// Explains the files that people often have in place of the one that they want, whatever their extension.
void reject_lookalikes(const std::string& path, const InputFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 512), '\0');
  file.read(0, start.data(), start.size());
  const bool is_zipped_pickle = start.starts_with("PK\x03\x04") && start.find("/data.pkl") != std::string::npos;
  const bool is_bare_pickle = start.starts_with("\x80\x02\x8A\x0A");
  if (is_zipped_pickle || is_bare_pickle || has_extension(path, ".pt") || has_extension(path, ".pth")) {
    reject_pickle(path);
  }
  if (start.starts_with("version https://git-lfs")) reject("it is a Git LFS pointer; fetch the file with git lfs pull");
  if (start.empty()) reject("it is empty");
}

}  // namespace

void check_format_version(std::string_view version) {
  int number = 0;
  const char* end = std::from_chars(version.data(), version.data() + version.size(), number).ptr;
  if (end != version.data() + version.size() || number < 1) {
    reject("its format version is ", printable(version), ", which is not a version number");
  }
  if (number > format_version) {
    reject("it has format version ", number, ", and this Kindling reads up to version ", format_version, "; upgrade");
  }
}

TensorDict read_tensors(std::string_view caller, const std::string& path, const ReadOptions& options) {
  try {
    const InputFile file(path);
    reject_lookalikes(path, file);
    return format_of(path).read(file, options);
  } catch (const FileFault& fault) {
    fail(caller, "cannot read ", printable(path), ": ", fault.what());
  }
}

void write_tensors(std::string_view caller, const std::string& path, const TensorDict& dict) {
  const std::string name(caller);
  for (const auto& [key, tensor] : dict) check_readable(name.c_str(), tensor);  // throws if it cannot be read now
  try {
    const Format& format = format_of(path);
    OutputFile file(path);
    format.write(file, dict);
    file.commit();
  } catch (const FileFault& fault) {
    fail(caller, "cannot write ", printable(path), ": ", fault.what());
  }
}

}  // namespace detail

TensorDict read_tensors(const std::string& path, const ReadOptions& options) {
  return detail::read_tensors("read_tensors", path, options);
}

void write_tensors(const std::string& path, const TensorDict& dict) {
  detail::write_tensors("write_tensors", path, dict);
}

}  // namespace kindling
