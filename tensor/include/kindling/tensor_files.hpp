#pragma once

#include <string>
#include <string_view>

#include "kindling/tensor_dict.hpp"

namespace kindling {

struct ReadOptions {
  /// Whether to refuse a file whose contents do not match the checksum that it carries.
  bool verify_checksum = true;
  /// Whether the tensors of a safetensors file may be views of it, which saves copying them. While they are in use, no
  /// program may change that file in place, or they change too, or end the process. `write_tensors` and `save` replace
  /// a file, which is safe.
  bool mapped = false;
};

namespace detail {

/// As the public functions, with errors in the name of `caller`.
TensorDict read_tensors(std::string_view caller, const std::string& path, const ReadOptions& options);
void write_tensors(std::string_view caller, const std::string& path, const TensorDict& dict);

Value read_tensor(const std::string& path, Kind kind);
void write_tensor(const std::string& path, const Value& tensor);

}  // namespace detail

/// Reads a `.safetensors`, `.json`, `.npz` or `.npy` file onto the CPU. The one tensor of a `.npy` file is named
/// "arr_0". Throws, naming the file and the cause, if it cannot.
TensorDict read_tensors(const std::string& path, const ReadOptions& options = {});

/// Writes tensors from any device, in the format that the extension names. The path holds the whole new file on return,
/// and its old contents if this throws or the process dies.
void write_tensors(const std::string& path, const TensorDict& dict);

/// Reads a file that holds one tensor, usually a `.npy`. Throws if it holds another number of them, or another kind.
template <AnyTensor T = Tensor>
T read_tensor(const std::string& path) {
  return T(detail::read_tensor(path, T::kind));
}

/// Writes a file that holds one tensor, usually a `.npy`. In the other formats it is named "arr_0".
template <TensorLike T>
void write_tensor(const std::string& path, const T& tensor) {
  detail::write_tensor(path, tensor.raw());
}

/// A name or a note from a file, made safe to print: control characters and broken UTF-8 are escaped, and what follows
/// the first 400 bytes becomes "...".
std::string escape_for_display(std::string_view text);

}  // namespace kindling
