#pragma once

// Text on its way into an error message or a file.

#include <string>
#include <string_view>

namespace kindling::detail {

/// Text from outside, made safe for a message: control characters and broken UTF-8 escaped, and cut short if long.
std::string printable(std::string_view text);

/// Throws a `FileFault` unless the text is UTF-8.
void require_utf8(std::string_view text);

/// A JSON string, with its quotes, of text that must be UTF-8.
std::string json_string(std::string_view text);

/// A CSV field, with its quotes.
std::string csv_string(std::string_view text);

}  // namespace kindling::detail
