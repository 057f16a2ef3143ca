#pragma once

// One array in NumPy's format, whether it is a file or a member of a .npz archive.

#include <cstdint>
#include <string>
#include <string_view>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Reads the array that is the whole of a stream, which takes `stored_bytes` on the disk. One in Fortran order becomes
/// a view with the strides to match.
Value read_array(ByteStream& stream, std::uint64_t stored_bytes);

/// All that precedes a tensor's elements. Rejects bf16, for which NumPy has no type.
std::string array_header(std::string_view name, const Layout& layout);

}  // namespace kindling::detail
