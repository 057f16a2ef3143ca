#include "src/data/csv_encoding.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "kindling/detail/file_input.hpp"
#include "src/data/csv_records.hpp"

namespace kindling::detail::csv {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct Decoded {
  std::string text;  ///< up to the first fault
  bool complete = true;
};

Decoded to_utf8(std::string_view bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) reject("iconv has no encoding named ", printable(encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  Decoded decoded;
  decoded.text.reserve(bytes.size());
  std::array<char, 1 << 14> buffer;
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it
  std::size_t left = bytes.size();
  // The last call has no input, and brings out a letter that was waiting for an accent.
  for (bool flushed = false; decoded.complete && !flushed;) {
    flushed = left == 0;
    char* to = buffer.data();
    std::size_t room = buffer.size();
    decoded.complete = iconv(opened, flushed ? nullptr : &from, &left, &to, &room) != SIZE_MAX || errno == E2BIG;
    decoded.text.append(buffer.data(), to);
  }
  return decoded;
}

/// The encoding that a file announces, with a mark or with the zero byte beside its first letter.
std::optional<std::string> announced_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with(byte_order_mark)) return "UTF-8";
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == 0) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == 0) return "UTF-16BE";
  return std::nullopt;
}

/// Where the bytes are UTF-8 for an accented letter or for punctuation, which in Windows-1252 would be gibberish.
std::size_t find_utf8(std::string_view bytes) {
  for (std::size_t i = 0; i + 1 < bytes.size(); ++i) {
    if (bytes[i] == '\xE2' && bytes[i + 1] == '\x80') return i;
    if ((bytes[i] == '\xC2' || bytes[i] == '\xC3') && (bytes[i + 1] & 0xC0) == 0x80) return i;
  }
  return std::string_view::npos;
}

std::int64_t line_at(std::string_view text, std::size_t position) {
  return 1 + count_line_ends(text.substr(0, position));
}

}  // namespace

std::string decode(std::string_view bytes, const std::optional<std::string>& encoding) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    reject("it is a spreadsheet or a ZIP archive; save the table as CSV");
  }
  const std::optional<std::string> known = encoding ? encoding : announced_encoding(bytes);
  auto [text, complete] = to_utf8(bytes, known.value_or("UTF-8"));
  if (!complete && !known && text.find('\0') == std::string::npos) {
    if (const std::size_t position = find_utf8(bytes); position != std::string_view::npos) {
      reject("it mixes encodings: line ", line_at(bytes, position), " has UTF-8, and line ", line_at(text, text.size()),
             " has bytes that are not; save it as UTF-8, or set {.encoding}");
    }
    Decoded legacy = to_utf8(bytes, "WINDOWS-1252");
    text = std::move(legacy.text);
    complete = legacy.complete;
  }
  if (const std::size_t position = text.find('\0'); position != std::string::npos) {
    reject("line ", line_at(text, position), " has a zero byte, so it is damaged or is not text");
  }
  if (!complete) {
    reject("line ", line_at(text, text.size()), " is not ", printable(known.value_or("UTF-8 or Windows-1252")),
           "; save it as UTF-8, or set {.encoding}");
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return std::move(text);
}

}  // namespace kindling::detail::csv
