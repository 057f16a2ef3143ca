#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "kindling/value.hpp"

namespace kindling::fuzz {

using Bytes = std::span<const std::uint8_t>;

/// Ends the run as a finding unless `holds`.
void require(bool holds, std::string_view promise);

/// Puts `bytes` in a file and calls `read` with its path. That may only return, or throw a `kindling::Error` that names
/// the file and is safe to print. A process uses one extension.
void try_reading(Bytes bytes, std::string_view extension, const std::function<void(const std::string&)>& read);

/// Requires that a tensor's elements are exactly its storage, and that its bools are 0 or 1.
void check_tensor(const Value& tensor);

/// Tries `read_tensors` with the checksum and without, since few mutations get past one.
void try_reading_tensors(Bytes bytes, std::string_view extension);

}  // namespace kindling::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
