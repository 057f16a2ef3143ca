#include "src/data/csv_records.hpp"

#include <algorithm>

#include "kindling/detail/file_input.hpp"
#include "src/data/column_data.hpp"

namespace kindling::detail::csv {
namespace {

constexpr std::size_t max_fields = 1'000'000;
constexpr std::string_view no_break_space = "\xC2\xA0";

bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }
bool is_space(char byte) { return byte == ' ' || byte == '\t'; }

/// Removes and returns all before the first byte for which `stops` holds.
template <class Predicate>
std::string_view take_until(std::string_view& text, Predicate stops) {
  const std::string_view head(text.begin(), std::find_if(text.begin(), text.end(), stops));
  text.remove_prefix(head.size());
  return head;
}

/// Returns whether the text began with a line end. Two CRs are what Windows makes of a CRLF written in text mode.
bool skip_line_end(std::string_view& text) {
  for (const std::string_view end : {"\n", "\r\n", "\r\r\n", "\r"}) {
    if (!text.starts_with(end)) continue;
    text.remove_prefix(end.size());
    return true;
  }
  return false;
}

}  // namespace

std::string_view Lines::pop() {
  const std::string_view line = take_until(text, is_line_end);
  if (skip_line_end(text)) ++number;
  return line;
}

std::int64_t count_line_ends(std::string_view text) {
  Lines lines{text, 0};
  while (!lines.text.empty()) lines.pop();
  return lines.number;
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

bool RecordReader::next(Record& record) {
  std::string_view& text = rest_.text;
  if (text.empty()) return false;
  record.line = rest_.number;
  record.fields.clear();
  bool is_quoted = false;
  for (;; text.remove_prefix(1)) {
    if (record.fields.size() == max_fields) reject("line ", record.line, " has more than ", max_fields, " fields");
    take_until(text, [this](char byte) { return !is_space(byte) || byte == separator_; });
    is_quoted = text.starts_with('"');
    record.fields.push_back(trimmed(is_quoted ? quoted_field(record.fields.size()) : bare_field()));
    if (!text.starts_with(separator_)) break;
  }
  rest_.pop();
  record.is_blank = !(is_quoted && record.fields.size() == 1) &&
                    std::all_of(record.fields.begin(), record.fields.end(), [](auto field) { return field.empty(); });
  return true;
}

std::string_view RecordReader::bare_field() {
  return take_until(rest_.text, [this](char byte) { return ends_field(byte); });
}

std::string_view RecordReader::quoted_field(std::size_t position) {
  std::string_view& text = rest_.text;
  const std::int64_t first_line = rest_.number;
  std::size_t close = text.find('"', 1);
  while (close != std::string_view::npos && text.substr(close).starts_with("\"\"")) close = text.find('"', close + 2);
  if (close == std::string_view::npos) reject(place_of_cell(first_line, position), ": its quote is never closed");

  const std::string_view field = text.substr(1, close - 1);
  text.remove_prefix(close + 1);
  rest_.number += count_line_ends(field);
  if (const std::string_view stray = trimmed(bare_field()); !stray.empty()) {
    reject(place_of_cell(first_line, position), ": its quote closes on line ", rest_.number, " and is followed by ",
           printable(stray), "; within quotes, write a quote twice");
  }
  if (field.find('"') == std::string_view::npos) return field;

  std::string& unescaped = unescaped_.emplace_back();
  for (std::size_t i = 0; i < field.size(); i += field[i] == '"' ? 2 : 1) unescaped += field[i];
  return unescaped;
}

}  // namespace kindling::detail::csv
