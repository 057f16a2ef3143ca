#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace kindling::detail::csv {

/// The rest of a text, from the start of a line.
struct Lines {
  std::string_view text;
  std::int64_t number = 1;  ///< of the first

  /// Removes the first line, and returns it without its end.
  std::string_view pop();
};

std::int64_t count_line_ends(std::string_view text);

/// Without the spaces, tabs and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// A row of the file. It is one line, unless a quoted field has several.
struct Record {
  std::int64_t line = 0;
  std::vector<std::string_view> fields;  ///< unquoted and trimmed
  bool is_blank = false;                 ///< nothing but separators and empty fields; a lone `""` is not blank

  /// Empty beyond the last.
  std::string_view field(std::size_t position) const { return position < fields.size() ? fields[position] : ""; }
};

/// Splits text into records as RFC 4180 does, but for any separator and line end, and with spaces around fields.
class RecordReader {
 public:
  RecordReader(Lines lines, char separator) : rest_(lines), separator_(separator) {}

  /// Returns false at the end. The fields last as long as the text and this reader. Rejects broken quoting.
  bool next(Record& record);

 private:
  std::string_view bare_field();
  std::string_view quoted_field(std::size_t position);
  bool ends_field(char byte) const { return byte == separator_ || byte == '\n' || byte == '\r'; }

  Lines rest_;
  char separator_;
  std::deque<std::string> unescaped_;  ///< the fields that had a doubled quote
};

}  // namespace kindling::detail::csv
