#pragma once

// A format is a reader and a writer in a file of their own, and a row of the table in tensor_files.cpp. They report
// trouble with `reject`, and leave naming the file and committing it to their caller.

#include <bit>
#include <string_view>

#include "kindling/tensor_files.hpp"
#include "src/files/file_output.hpp"

namespace kindling::detail {

static_assert(std::endian::native == std::endian::little, "the files are little-endian, and are copied as they lie");

/// The version of Kindling's formats that is written, and the newest that is read.
inline constexpr int format_version = 1;

/// Rejects a version, given as a file spells it, that cannot be read.
void check_format_version(std::string_view version);

TensorDict read_safetensors(const InputFile& file, const ReadOptions& options);
void write_safetensors(OutputFile& file, const TensorDict& dict);

TensorDict read_json(const InputFile& file, const ReadOptions& options);
void write_json(OutputFile& file, const TensorDict& dict);

}  // namespace kindling::detail
