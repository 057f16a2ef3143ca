#include "src/data/csv_grid.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace kindling::detail::csv {
namespace {

/// The number of fields up to the last that is not empty.
std::size_t filled_width(const Record& record) {
  const auto& fields = record.fields;
  return static_cast<std::size_t>(
      fields.rend() - std::find_if(fields.rbegin(), fields.rend(), [](auto field) { return !field.empty(); }));
}

/// Rows may all end in empty fields that the header lacks, or the header in some that they lack. But one row with more
/// or fewer than the others may have its values in the wrong columns.
void check_width(const Record& row, const std::optional<Record>& header, const TableLayout& layout) {
  const std::size_t count = row.fields.size();
  const bool fits_header = !header || (count >= filled_width(*header) && filled_width(row) <= header->fields.size());
  if (fits_header && count == layout.width) return;

  const std::size_t expected = fits_header ? layout.width : header->fields.size();
  std::string advice = count > expected ? "put quotes around a value that holds the separator"
                                        : "complete the row, or leave it out with {.skip_lines} or {.last_line}";
  if (count == layout.width && count > expected) advice += ", or skip a title with {.first_line}";
  if (expected == 1 && layout.separator == ',') advice += ", or set {.decimal = ','} for one column of such numbers";
  reject(place_of_cell(row.line, std::min(count, expected)), ": the row has ", count, count == 1 ? " field" : " fields",
         ", and ", fits_header ? "most rows have " : concat("the header on line ", header->line, " has "), expected,
         "; ", advice);
}

/// Drops the columns that are only padding, and names those that the header does not.
void name_columns(std::vector<TextColumn>& columns, const std::optional<Record>& header) {
  for (std::size_t i = 0; header && i < std::min(columns.size(), header->fields.size()); ++i) {
    const std::string_view name = header->fields[i];
    columns[i].name = i == 0 && name.starts_with("# ") ? trimmed(name.substr(1)) : name;  // as NumPy writes it
  }
  const auto is_padding = [](const TextColumn& column) {
    return column.name.empty() &&
           std::all_of(column.cells.begin(), column.cells.end(), [](auto x) { return x.empty(); });
  };
  if (header) std::erase_if(columns, is_padding);
  while (!columns.empty() && is_padding(columns.back())) columns.pop_back();

  std::map<std::string_view, std::size_t> position_by_name;
  for (TextColumn& column : columns) {
    if (column.name.empty()) column.name = concat("column_", column.position + 1);
    if (const auto [earlier, is_new] = position_by_name.emplace(column.name, column.position); !is_new) {
      reject(place_of_cell(header->line, column.position, column.name), ": column ", earlier->second + 1,
             " has that name too; rename one, or skip the header with {.header = false, .first_line = ",
             header->line + 1, '}');
    }
  }
}

}  // namespace

std::vector<TextColumn> read_grid(RecordReader& reader, const TableLayout& layout, const data::CsvOptions& options,
                                  const std::string& file) {
  const auto origins = std::make_shared<RowOrigins>(RowOrigins{file, {}});
  std::vector<TextColumn> columns;
  for (std::size_t position = 0; position < layout.width; ++position) columns.push_back({"", position, {}, origins});

  std::optional<Record> header;
  if (layout.has_header) reader.next(header.emplace());
  const std::set<std::int64_t> skipped(options.skip_lines.begin(), options.skip_lines.end());
  std::int64_t blank_line = 0;
  for (Record row; reader.next(row);) {
    if (skipped.contains(row.line)) continue;
    if (row.is_blank) {
      if (blank_line == 0) blank_line = row.line;
      continue;
    }
    check_width(row, header, layout);
    if (blank_line != 0 && layout.width == 1) {
      reject(place_of_cell(blank_line, 0), ": with one column, an empty line could be a missing value or no row at ",
             "all; write NA there, or leave it out with {.skip_lines}");
    }
    if (header && row.fields == header->fields && options.header != true) {
      reject("line ", row.line,
             " repeats the header; leave it out with {.skip_lines}, or keep it with {.header = true}");
    }
    origins->lines.push_back(row.line);
    for (TextColumn& column : columns) column.cells.push_back(row.fields[column.position]);
  }
  name_columns(columns, header);
  if (columns.empty() || origins->lines.empty()) reject("it has no rows of data", header ? " below its header" : "");
  return columns;
}

}  // namespace kindling::detail::csv
