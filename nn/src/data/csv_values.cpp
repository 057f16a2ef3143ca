#include "src/data/csv_values.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <string>

#include "src/data/column_data.hpp"
#include "src/data/csv_records.hpp"
#include "src/data/name_index.hpp"

namespace kindling::detail::csv {
namespace {

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

/// Removes the first of `prefixes` that the text starts with, and tells whether there was one.
bool skip_any(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    return true;
  }
  return false;
}

/// Moves the digits at the start of `text` to the end of `plain`, and counts them.
std::size_t move_digits(std::string_view& text, std::string& plain) {
  const auto count = static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

void move_sign(std::string_view& text, std::string& plain) {
  if (skip_any(text, {"-", "\u2212"})) {
    plain += '-';
  } else {
    skip_any(text, {"+"});
  }
}

/// Likewise for further groups of three digits, all set off by the same mark.
void move_thousands(std::string_view& text, std::string& plain, char decimal) {
  std::string_view after_mark = text;
  if (!skip_any(after_mark, {decimal == '.' ? "," : ".", " ", "\u00A0", "\u202F", "'", "\u2019"})) return;
  const std::string_view mark = text.substr(0, text.size() - after_mark.size());
  for (std::string_view rest = text; skip_any(rest, {mark}); text = rest) {
    std::string group;
    if (move_digits(rest, group) != 3) return;
    plain += group;
  }
}

/// Removes the number at the start of `text`, and returns it as `from_chars` needs it. Empty if there is none.
std::string take_number(std::string_view& text, char decimal) {
  std::string plain;
  move_sign(text, plain);
  const bool may_be_grouped = !text.starts_with('0');
  std::size_t digits = move_digits(text, plain);
  if (may_be_grouped && digits >= 1 && digits <= 3) move_thousands(text, plain, decimal);
  if (skip_any(text, {{&decimal, 1}})) digits += move_digits(text, plain += '.');
  if (digits == 0) return "";
  if (std::string_view rest = text; skip_any(rest, {"e", "E"})) {
    std::string exponent = "e";
    move_sign(rest, exponent);
    if (move_digits(rest, exponent) == 0) return plain;
    text = rest;
    plain += exponent;
  }
  return plain;
}

/// Whether the whole of `plain` is a `Number`.
template <class Number>
bool convert(std::string_view plain, Number& number) {
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  return error == std::errc() && end == plain.data() + plain.size();
}

std::optional<ParsedNumber> parse_infinity(std::string_view cell) {
  std::string sign;
  move_sign(cell, sign);
  if (!skip_any(cell, {"infinity", "Infinity", "inf", "Inf", "INF"}) || !cell.empty()) return std::nullopt;
  return ParsedNumber{(sign.empty() ? 1 : -1) * std::numeric_limits<double>::infinity()};
}

bool is_capital(char byte) { return byte >= 'A' && byte <= 'Z'; }
bool is_small_letter(char byte) { return byte >= 'a' && byte <= 'z'; }

bool is_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

/// Whether this, right after a whole number, makes a label of it, as in `2XL`, `2020Q1` and `>50K`.
bool is_label_ending(std::string_view text, bool is_bound) {
  if (text.empty() || !is_capital(text[0]) || std::any_of(text.begin(), text.end(), is_small_letter)) return false;
  return is_bound || !is_any(text, {"K", "M", "KB", "MB", "GB", "TB", "KG", "L", "V", "W"});
}

/// Whether this could follow a number as its unit, or close a bracket around it.
bool is_unit(std::string_view text) {
  if (is_any(text, {"st", "nd", "rd", "th", "am", "pm", "AM", "PM"})) return false;
  if (text.empty()) return true;
  // `m2` is a unit, and what follows the first number of a date or a range is not.
  if (text.size() > 1 && std::string_view("-/:.,").find(text[0]) != std::string_view::npos) return false;
  return text.size() <= 8 && text.find(' ') == std::string_view::npos &&
         std::none_of(text.begin(), text.end() - 1, is_digit);
}

/// Whether this is grouped as in India, by two digits before the last three: `1,23,456`.
bool starts_with_lakhs(std::string_view text) {
  std::string digits;
  const std::size_t first = move_digits(text, digits);
  std::size_t group = 2;
  int groups = 0;
  for (; group == 2 && skip_any(text, {","}); ++groups) group = move_digits(text, digits);
  return first >= 1 && first <= 2 && groups >= 2 && group == 3 && !text.starts_with(',');
}

/// Whether this is an exponent as Fortran writes it: `D+03`.
bool is_fortran_exponent(std::string_view text) {
  std::string digits;
  return skip_any(text, {"D", "d"}) && skip_any(text, {"+", "-"}) && move_digits(text, digits) > 0 && text.empty();
}

}  // namespace

std::optional<ParsedNumber> parse_number(std::string_view cell, char decimal) {
  std::string_view rest = cell;
  const std::string plain = take_number(rest, decimal);
  if (plain.empty()) return parse_infinity(cell);
  if (!rest.empty()) return std::nullopt;

  ParsedNumber number;
  if (!convert(plain, number.value)) {
    // Out of range. A number that is too small is 0, and one that is too large is not read.
    long double wide = 0;
    if (!convert(plain, wide) || std::abs(wide) > 1) return std::nullopt;
    number.value = static_cast<double>(wide);
  }
  if (std::int64_t exact = 0; std::abs(number.value) >= first_inexact_integer && convert(plain, exact)) {
    number.large_integer = exact;
  }
  return number;
}

std::optional<bool> parse_bool(std::string_view cell) {
  if (cell.size() > 5) return std::nullopt;
  const std::string word = loose_spelling(cell);
  if (word.size() != cell.size()) return std::nullopt;
  if (word == "true" || word == "yes") return true;
  if (word == "false" || word == "no") return false;
  return std::nullopt;
}

bool is_missing(std::string_view cell, const data::CsvOptions& options) {
  return cell.empty() || std::find(options.missing.begin(), options.missing.end(), cell) != options.missing.end();
}

bool is_placeholder(std::string_view cell) {
  if (cell.empty() || cell.size() > 10) return false;
  if (cell.find_first_not_of("-.?*_/") == std::string_view::npos || is_any(cell, {"\u2013", "\u2014"})) return true;
  if (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?') || cell.ends_with('#'))) return cell != "#";
  std::string word = loose_spelling(cell);
  std::erase_if(word, [](char byte) { return byte == '.' || byte == '/'; });
  return is_any(word, {"na", "nan", "nd", "nil", "none", "null", "missing", "unknown", "error"});
}

data::ColumnType type_of(std::string_view cell) {
  if (parse_number(cell, '.') || parse_number(cell, ',')) return data::ColumnType::number;
  return parse_bool(cell) ? data::ColumnType::boolean : data::ColumnType::text;
}

bool resembles_number(std::string_view cell) {
  if (parse_infinity(cell)) return true;
  const bool is_bound = cell.starts_with('<') || cell.starts_with('>');
  while (skip_any(cell, {"\u2010", "\u2011", "\u2012", "\u2013", "\u2014"}) ||
         skip_any(cell,
                  {"\u20B9", "-", "(", "<", ">", "~", "'", " ", "$", "€", "£", "¥", "USD ", "EUR ", "GBP ", "CHF "})) {
  }
  if (starts_with_lakhs(cell)) return true;
  const auto with_mark = [cell, is_bound](char decimal) {
    std::string_view rest = cell;
    const std::string number = take_number(rest, decimal);
    if (number.empty()) return false;
    if (is_fortran_exponent(rest)) return true;
    if (!is_unit(trimmed(rest))) return false;
    return number.find('.') != std::string::npos || !is_label_ending(rest, is_bound);
  };
  return with_mark('.') || with_mark(',');
}

bool is_code(std::string_view cell) {
  return !cell.empty() && is_capital(cell[0]) && std::any_of(cell.begin(), cell.end(), is_digit) &&
         std::none_of(cell.begin(), cell.end(), is_small_letter) && !resembles_number(cell);
}

}  // namespace kindling::detail::csv
