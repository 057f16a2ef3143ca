#pragma once

#include <string>
#include <string_view>

#include "kindling/tensor_dict.hpp"

namespace kindling {

struct ReadOptions {
  /// Whether to refuse a file whose tensors do not match the checksum that it carries.
  bool verify_checksum = true;
};

/// Reads a `.safetensors` or `.json` file onto the CPU. Throws, naming the file and the cause, if it cannot.
TensorDict read_tensors(const std::string& path, const ReadOptions& options = {});

/// Writes tensors from any device, in the format that the extension names. The path holds the whole new file on return,
/// and its old contents if this throws or the process dies.
void write_tensors(const std::string& path, const TensorDict& dict);

namespace detail {

/// The same, with errors in the name of `caller`.
TensorDict read_tensors(std::string_view caller, const std::string& path, const ReadOptions& options);
void write_tensors(std::string_view caller, const std::string& path, const TensorDict& dict);

}  // namespace detail
}  // namespace kindling
