#include "src/data/csv_columns.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "src/data/csv_values.hpp"
#include "src/data/name_index.hpp"

namespace kindling::detail::csv {
namespace {

using data::ColumnType;
using data::CsvOptions;

/// Calls `visit(row, cell)` for each cell that is not missing.
template <class Visit>
void for_each_value(const TextColumn& column, const CsvOptions& options, Visit visit) {
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    if (!is_missing(column.cells[row], options)) visit(row, column.cells[row]);
  }
}

/// The first row whose cell is not missing and satisfies `holds`.
template <class Predicate>
std::optional<std::size_t> find_value(const TextColumn& column, const CsvOptions& options, Predicate holds) {
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    if (holds(column.cells[row]) && !is_missing(column.cells[row], options)) return row;
  }
  return std::nullopt;
}

bool is_all(ColumnType type, const TextColumn& column, const CsvOptions& options) {
  return !find_value(column, options, [type](std::string_view cell) { return type_of(cell) != type; });
}

bool has_mark(std::string_view cell) {
  return std::any_of(cell.begin(), cell.end(), [](char byte) { return byte == '.' || byte == ','; });
}

/// The decimal mark under which alone the cell is a number: ',' for `1,5`, but none for `1,500` or `15`.
std::optional<char> proven_mark(std::string_view cell) {
  if (!has_mark(cell)) return std::nullopt;
  const bool with_point = parse_number(cell, '.').has_value();
  if (with_point == parse_number(cell, ',').has_value()) return std::nullopt;
  return with_point ? '.' : ',';
}

/// Whether the cell has a decimal point that is not that of a date, a time or a section, as in `01.02` or `8.30`.
bool has_sure_point(std::string_view cell) {
  const std::size_t point = cell.find('.');
  if (point == std::string_view::npos || proven_mark(cell) != '.') return false;
  const double value = parse_number(cell, '.').value_or(ParsedNumber{}).value;
  const bool is_year = value >= 1800 && value < 2200;
  return cell.size() - point > 3 || value < 0 || (value >= 32 && !is_year);
}

/// `Male`, `male` and `male.` are more likely one category than three. That does not go for free text.
void reject_lookalikes(const TextColumn& column, const CsvOptions& options) {
  std::unordered_map<std::string, std::size_t> first_row;
  std::optional<std::pair<std::size_t, std::size_t>> alike;
  std::size_t count = 0;
  bool has_phrase = false;
  for_each_value(column, options, [&](std::size_t row, std::string_view cell) {
    const std::string_view word = cell.ends_with('.') ? cell.substr(0, cell.size() - 1) : cell;
    const std::size_t earlier = first_row.try_emplace(loose_spelling(word), row).first->second;
    if (!alike && column.cells[earlier] != cell) alike.emplace(earlier, row);
    ++count;
    has_phrase = has_phrase || cell.find(' ') != std::string_view::npos;
  });
  if (!alike || (has_phrase && 2 * first_row.size() > count)) return;
  const auto [earlier, row] = *alike;
  column.reject_cell(row, "could be the same category as \"", printable(column.cells[earlier]), "\" on line ",
                     column.line(earlier), "; spell them alike, or keep them apart with {.text}");
}

/// Whether a column with some text in it is one of numbers all the same.
bool is_mostly_numbers(const TextColumn& column, const CsvOptions& options) {
  std::unordered_map<std::string_view, std::size_t> occurrences;
  for_each_value(column, options, [&](std::size_t /*row*/, std::string_view cell) { ++occurrences[cell]; });
  struct Count {
    std::size_t distinct = 0;
    std::size_t cells = 0;
  };
  Count numbers;
  Count words;
  std::size_t codes = 0;
  bool could_be_codes = true;
  for (const auto& [cell, times] : occurrences) {
    if (is_placeholder(cell)) continue;
    const bool is_number = resembles_number(cell);
    Count& count = is_number ? numbers : words;
    ++count.distinct;
    count.cells += times;
    if (is_code(cell)) codes += times;
    if (is_number && cell.find_first_not_of("0123456789") != std::string_view::npos) could_be_codes = false;
  }
  if (numbers.cells == 0 || (could_be_codes && 10 * codes >= numbers.cells + words.cells)) return false;
  return numbers.distinct >= words.distinct || numbers.cells >= words.cells;
}

/// Whether a column has bools, and otherwise only placeholders. But `unknown` is a common third answer.
bool is_bools_with_gaps(const TextColumn& column, const CsvOptions& options) {
  const auto is_bool = [](std::string_view cell) { return parse_bool(cell).has_value(); };
  const auto is_answer = [&](std::string_view cell) {
    return !is_bool(cell) && (!is_placeholder(cell) || loose_spelling(cell) == "unknown");
  };
  return !find_value(column, options, is_answer) && find_value(column, options, is_bool);
}

/// The numbers among `{.missing}`, which match however a cell writes them.
std::vector<ParsedNumber> missing_numbers(const CsvOptions& options, char decimal) {
  std::vector<ParsedNumber> numbers;
  for (const std::string& text : options.missing) {
    if (const auto number = parse_number(text, proven_mark(text).value_or(decimal))) numbers.push_back(*number);
  }
  return numbers;
}

/// With no separator in the file, `100 200` may be two columns.
void reject_spaced_numbers(const TextColumn& column, const CsvOptions& options) {
  const auto is_spaced = [](std::string_view cell) {
    return cell.find(' ') != cell.npos && type_of(cell) == ColumnType::number;
  };
  if (const auto row = find_value(column, options, is_spaced)) {
    column.reject_cell(*row, "could be one number or several; put commas between columns, or set {.decimal} if the ",
                       "spaces set off thousands");
  }
}

void read_bools(const TextColumn& column, const CsvOptions& options, ColumnData& data) {
  for_each_value(column, options, [&](std::size_t row, std::string_view cell) {
    if (const std::optional<bool> value = parse_bool(cell)) {
      data.values[row] = *value ? 1 : 0;
    } else if (cell == "0" || cell == "1") {
      data.values[row] = cell[0] - '0';
    } else {
      column.reject_cell(row, "is not true, false, yes, no, 1 or 0; correct it, or list it in {.missing}",
                         options.schema ? "" : ", or its column in {.text}");
    }
  });
}

void read_categories(const TextColumn& column, const CsvOptions& options, ColumnData& data) {
  std::unordered_map<std::string_view, std::size_t> codes;
  const std::vector<std::string>& categories = data.schema.categories;
  for (std::size_t code = 0; code < categories.size(); ++code) codes.emplace(categories[code], code);
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    if (const auto found = codes.find(column.cells[row]); found != codes.end()) {
      data.values[row] = static_cast<double>(found->second);
    } else if (!is_missing(column.cells[row], options) && !options.unknown_as_missing) {
      column.reject_cell(row, "is not among the schema's ", categories.size(),
                         " categories; correct it, or set {.unknown_as_missing = true}");
    }
  }
}

}  // namespace

data::ColumnSchema text_schema(const TextColumn& column, const CsvOptions& options) {
  std::unordered_set<std::string_view> distinct;
  for_each_value(column, options, [&](std::size_t /*row*/, std::string_view cell) { distinct.insert(cell); });
  std::vector<std::string> categories(distinct.begin(), distinct.end());
  std::sort(categories.begin(), categories.end());
  return {column.name, ColumnType::text, std::move(categories)};
}

data::ColumnSchema infer_schema(const TextColumn& column, const CsvOptions& options) {
  for (const ColumnType type : {ColumnType::number, ColumnType::boolean}) {
    if (is_all(type, column, options)) return {column.name, type};
  }
  // Values with a few stray words must not turn into categories. As what they are they fail, at the first such word.
  if (is_mostly_numbers(column, options)) return {column.name, ColumnType::number};
  if (is_bools_with_gaps(column, options)) return {column.name, ColumnType::boolean};
  reject_lookalikes(column, options);
  return text_schema(column, options);
}

data::Column ColumnConverter::convert(const TextColumn& column, data::ColumnSchema schema) {
  std::vector<double> all_missing(column.cells.size(), std::numeric_limits<double>::quiet_NaN());
  ColumnData data{std::move(schema), std::move(all_missing), {}, column.origins, column.position};
  switch (data.schema.type) {
    case ColumnType::number: read_numbers(column, data); break;
    case ColumnType::boolean: read_bools(column, options_, data); break;
    case ColumnType::text: read_categories(column, options_, data); break;
  }
  return data::Column(std::make_shared<ColumnData>(std::move(data)));
}

void ColumnConverter::read_numbers(const TextColumn& column, ColumnData& data) {
  char decimal = options_.decimal.value_or('.');
  std::string reason = "{.decimal}";
  if (!options_.decimal) {
    if (grid_.size() == 1 && !options_.separator) reject_spaced_numbers(column, options_);
    const auto is_ambiguous = [](std::string_view cell) { return has_mark(cell) && parse_number(cell, '.'); };
    if (const auto proof = find_value(column, options_, proven_mark)) {
      decimal = *proven_mark(column.cells[*proof]);
      reason = concat('"', printable(column.cells[*proof]), "\" on line ", column.line(*proof));
    } else if (const auto doubt = find_value(column, options_, is_ambiguous)) {
      decimal = decimal_for_ambiguous(column, *doubt);
    }
  }

  const std::vector<ParsedNumber> missing = missing_numbers(options_, decimal);
  for_each_value(column, options_, [&](std::size_t row, std::string_view cell) {
    const std::optional<ParsedNumber> number = parse_number(cell, decimal);
    if (!number && type_of(cell) == ColumnType::number) {
      column.reject_cell(row, "does not go with the decimal ", decimal == '.' ? "point" : "comma", " of ", reason);
    }
    if (!number) {
      column.reject_cell(row, "is not a number; correct it, or list it in {.missing}, its line in {.skip_lines}",
                         options_.schema ? "" : ", or its column in {.text}",
                         row == 0 ? "; if this row is the header, set {.first_line}" : "");
    }
    if (std::find(missing.begin(), missing.end(), *number) != missing.end()) return;
    data.values[row] = number->value;
    if (number->large_integer != 0) {
      data.large_integers.resize(data.values.size());
      data.large_integers[row] = number->large_integer;
    }
  });
}

/// Where the comma is the decimal mark, the separator is usually a semicolon, and dates and times have points.
bool ColumnConverter::trusts_point() const {
  if (separator_ == ',' || separator_ == ';') return separator_ == ',';
  return std::any_of(grid_.begin(), grid_.end(), [&](const TextColumn& other) {
    return find_value(other, options_, has_sure_point) && is_all(ColumnType::number, other, options_);
  });
}

/// For a column with nothing but the likes of `1.234` and `1,234`, the file's other numbers decide.
char ColumnConverter::decimal_for_ambiguous(const TextColumn& column, std::size_t row) {
  if (!marks_in_file_) {
    marks_in_file_.emplace();
    for (const char mark : {'.', ','}) {
      // Thousands alone prove too little, since an IP address can look just like them.
      const auto proves = [mark](auto cell) { return cell.find(mark) != cell.npos && proven_mark(cell) == mark; };
      const auto is_witness = [&](const TextColumn& other) {
        return find_value(other, options_, proves) && is_all(ColumnType::number, other, options_);
      };
      if (std::any_of(grid_.begin(), grid_.end(), is_witness)) *marks_in_file_ += mark;
    }
    if (*marks_in_file_ == "." && !trusts_point()) marks_in_file_->clear();
  }
  if (marks_in_file_->size() == 1) return marks_in_file_->front();

  const auto has_comma = [](std::string_view cell) { return cell.find(',') != cell.npos && parse_number(cell, ','); };
  const std::optional<std::size_t> with_comma = find_value(column, options_, has_comma);
  if (marks_in_file_->empty() && separator_ == ',' && !with_comma) return '.';  // as in any plain CSV
  column.reject_cell(with_comma.value_or(row),
                     "could have a decimal mark or a mark between thousands; set {.decimal = '.'} or {.decimal = ','}");
}

}  // namespace kindling::detail::csv
