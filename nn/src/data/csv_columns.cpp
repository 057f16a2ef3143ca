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

/// `Male`, `male` and `male.` are more likely one category than three.
void reject_lookalikes(const TextColumn& column, const CsvOptions& options) {
  std::unordered_map<std::string, std::size_t> first_row;
  for_each_value(column, options, [&](std::size_t row, std::string_view cell) {
    const std::string_view word = cell.ends_with('.') ? cell.substr(0, cell.size() - 1) : cell;
    const std::size_t earlier = first_row.try_emplace(loose_spelling(word), row).first->second;
    if (column.cells[earlier] == cell) return;
    column.reject_cell(row, "could be the same category as \"", printable(column.cells[earlier]), "\" on line ",
                       column.line(earlier), "; spell them alike, or keep them apart with {.text}");
  });
}

void read_bools(const TextColumn& column, const CsvOptions& options, ColumnData& data) {
  for_each_value(column, options, [&](std::size_t row, std::string_view cell) {
    if (const std::optional<bool> value = parse_bool(cell)) {
      data.values[row] = *value ? 1 : 0;
    } else if (cell == "0" || cell == "1") {
      data.values[row] = cell[0] - '0';
    } else {
      column.reject_cell(row, "is not true, false, yes, no, 1 or 0");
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
  data::ColumnSchema schema = text_schema(column, options);
  // Numbers with a few stray words must not turn into categories. As numbers they fail, at the first such word.
  const auto numbers = std::count_if(schema.categories.begin(), schema.categories.end(), resembles_number);
  if (2 * numbers >= std::ssize(schema.categories)) return {column.name, ColumnType::number};
  reject_lookalikes(column, options);
  return schema;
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
    const auto is_ambiguous = [](std::string_view cell) { return has_mark(cell) && parse_number(cell, '.'); };
    if (const auto proof = find_value(column, options_, proven_mark)) {
      decimal = *proven_mark(column.cells[*proof]);
      reason = concat('"', printable(column.cells[*proof]), "\" on line ", column.line(*proof));
    } else if (const auto doubt = find_value(column, options_, is_ambiguous)) {
      decimal = decimal_for_ambiguous(column, *doubt);
    }
  }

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
    data.values[row] = number->value;
    if (number->large_integer != 0) {
      data.large_integers.resize(data.values.size());
      data.large_integers[row] = number->large_integer;
    }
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
  }
  if (marks_in_file_->size() == 1) return marks_in_file_->front();

  const auto has_comma = [](std::string_view cell) { return cell.find(',') != cell.npos && parse_number(cell, ','); };
  const std::optional<std::size_t> with_comma = find_value(column, options_, has_comma);
  if (marks_in_file_->empty() && separator_ == ',' && !with_comma) return '.';  // as in any plain CSV
  column.reject_cell(with_comma.value_or(row),
                     "could have a decimal mark or a mark between thousands; set {.decimal = '.'} or {.decimal = ','}");
}

}  // namespace kindling::detail::csv
