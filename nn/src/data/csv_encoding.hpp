#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kindling::detail::csv {

/// A file's text as UTF-8, without a byte-order mark. Rejects what is not text in `encoding`, or by default in UTF-8,
/// UTF-16 or Windows-1252.
std::string decode(std::string_view bytes, const std::optional<std::string>& encoding);

}  // namespace kindling::detail::csv
