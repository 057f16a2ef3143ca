#include "kindling/detail/escaping.hpp"

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t length = 0;  ///< 0 if the bytes are not UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1};
  const std::size_t length = 2 + std::size_t{lead >= 0xE0} + std::size_t{lead >= 0xF0};
  if (lead < 0xC0 || lead > 0xF4 || text.size() < length) return {};

  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3F);
  }
  constexpr char32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < smallest[length] || code > 0x10FFFF || is_surrogate) return {};
  return {code, length};
}

/// Whether a terminal would act on a character, or reorder the text around it.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

void append_escape(std::string& out, const char* prefix, char32_t code, int digits) {
  out += prefix;
  while (digits-- > 0) out += "0123456789abcdef"[(code >> 4 * digits) & 0xF];
}

void append_character(std::string& out, char32_t code, std::string_view bytes) {
  if (code == '\n') {
    out += "\\n";
  } else if (is_control(code)) {
    append_escape(out, "\\u", code, 4);
  } else {
    out += bytes;
  }
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 400;
  constexpr std::string_view dots = "...";
  std::string out;
  std::size_t cut = 0;  // It leaves room for the dots, so that a second pass changes nothing.
  while (!text.empty() && out.size() <= longest) {
    if (out.size() + dots.size() <= longest) cut = out.size();
    const auto [code, length] = first_character(text);
    if (length == 0) {
      append_escape(out, "\\x", static_cast<unsigned char>(text.front()), 2);
    } else {
      append_character(out, code, text.substr(0, length));
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out.size() <= longest ? out : out.substr(0, cut).append(dots);
}

void require_utf8(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t length = first_character(rest).length;
    if (length == 0) reject("names and metadata must be UTF-8, and ", printable(text), " is not");
    rest.remove_prefix(length);
  }
}

std::string json_string(std::string_view text) {
  require_utf8(text);
  std::string out = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const auto [code, length] = first_character(rest);
    if (code == '"' || code == '\\') out += '\\';
    append_character(out, code, rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return out + '"';
}

std::string csv_string(std::string_view text) {
  std::string out = "\"";
  for (const char byte : text) out.append(byte == '"' ? 2 : 1, byte);
  return out + '"';
}

}  // namespace kindling::detail
