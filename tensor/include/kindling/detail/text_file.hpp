#pragma once

// What the writers of logs and reports share. Errors are in the name of `caller`.

#include <string>
#include <string_view>

namespace kindling::detail {

/// Replaces a file. If this throws or the process dies, the old one is still whole.
void write_text(std::string_view caller, const std::string& path, std::string_view text);

/// Makes a folder, and those above it, unless they are there.
void create_folders(std::string_view caller, const std::string& path);

}  // namespace kindling::detail
