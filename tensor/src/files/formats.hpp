#pragma once

// A format is a reader and a writer in a file of their own, and a row of the table in tensor_files.cpp. They report
// trouble with `reject`, and leave naming the file and committing it to their caller.

#include <bit>
#include <string>
#include <string_view>

#include "kindling/tensor_files.hpp"
#include "src/files/file_output.hpp"

namespace kindling::detail {

static_assert(std::endian::native == std::endian::little, "the files are little-endian, and are copied as they lie");

/// The version of Kindling's formats that is written, and the newest that is read.
inline constexpr int format_version = 1;

/// The name of a tensor that was given none, as in NumPy.
inline constexpr const char* unnamed_tensor = "arr_0";

/// Rejects a version, given as a file spells it, that cannot be read.
void check_format_version(std::string_view version);

TensorDict read_safetensors(const InputFile& file, const ReadOptions& options);
void write_safetensors(OutputFile& file, const TensorDict& dict);

TensorDict read_json(const InputFile& file, const ReadOptions& options);
void write_json(OutputFile& file, const TensorDict& dict);

TensorDict read_npy(const InputFile& file, const ReadOptions& options);
void write_npy(OutputFile& file, const TensorDict& dict);

TensorDict read_npz(const InputFile& file, const ReadOptions& options);
void write_npz(OutputFile& file, const TensorDict& dict);

/// Explains the files that people often have in place of the one that they want, whatever their extension.
void reject_lookalikes(const std::string& path, const InputFile& file);

/// Whether `path` ends in `extension`, which is in lower case, in either case.
bool has_extension(std::string_view path, std::string_view extension);

}  // namespace kindling::detail
