#include "kindling/tensor_files.hpp"

#include <algorithm>
#include <charconv>

#include "kindling/detail/dispatch.hpp"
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
    {".npz", read_npz, write_npz},
    {".npy", read_npy, write_npy},
};

const Format& format_of(std::string_view path) {
  for (const Format& format : formats) {
    if (has_extension(path, format.extension)) return format;
  }
  const std::string known = listed(formats, [](const Format& format) { return format.extension; });
  reject("the extension picks the format, and must be one of ", known);
}

}  // namespace

bool has_extension(std::string_view path, std::string_view extension) {
  const auto same = [](char lower, char any) { return lower == (any >= 'A' && any <= 'Z' ? any - 'A' + 'a' : any); };
  return path.size() >= extension.size() && std::equal(extension.rbegin(), extension.rend(), path.rbegin(), same);
}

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

Value read_tensor(const std::string& path, Kind kind) {
  const TensorDict dict = read_tensors("read_tensor", path, {});
  if (dict.size() != 1) fail("read_tensor", printable(path), " holds ", dict.size(), " tensors; use read_tensors");
  const Value& tensor = dict.begin()->second;
  if (const Kind actual = kind_of(tensor.dtype); actual != kind) {
    fail("read_tensor", printable(path), " holds ", tensor.dtype, "; use read_tensor<", tensor_type_name(actual), '>');
  }
  return tensor;
}

void write_tensor(const std::string& path, const Value& tensor) {
  check_readable("write_tensor", tensor);
  TensorDict dict;
  dict.set(unnamed_tensor, tensor);
  write_tensors("write_tensor", path, dict);
}

}  // namespace detail

TensorDict read_tensors(const std::string& path, const ReadOptions& options) {
  return detail::read_tensors("read_tensors", path, options);
}

void write_tensors(const std::string& path, const TensorDict& dict) {
  detail::write_tensors("write_tensors", path, dict);
}

std::string escape_for_display(std::string_view text) { return detail::printable(text); }

}  // namespace kindling
