// Bytes become text (csv_encoding), in which the table is found (csv_layout) and cut into cells (csv_records,
// csv_grid), which are then given types (csv_values, csv_columns).

#include "kindling/data/csv.hpp"

#include <algorithm>
#include <set>

#include "src/data/csv_columns.hpp"
#include "src/data/csv_encoding.hpp"
#include "src/data/csv_footer.hpp"
#include "src/data/name_index.hpp"

namespace kindling::data {
namespace {

using detail::fail;
using detail::printable;
using detail::reject;
using detail::csv::TextColumn;

constexpr std::size_t max_csv_bytes = std::size_t{2} << 30;
constexpr std::int64_t max_csv_cells = std::int64_t{1} << 28;

void check_size(std::uint64_t bytes) {
  if (bytes > max_csv_bytes) reject("it holds more than 2 GiB, which is the limit");
}

/// A cell takes many times the memory of its text, so this counts them before any is made.
void check_cell_count(const detail::csv::TableLayout& layout) {
  const std::string_view text = layout.lines.text;
  if (std::ssize(text) <= max_csv_cells) return;
  const std::int64_t cells =
      std::count(text.begin(), text.end(), layout.separator) + detail::csv::count_line_ends(text);
  if (cells > max_csv_cells) reject("it has more than ", max_csv_cells, " cells, which is the limit");
}

void check_options(std::string_view who, const CsvOptions& options) {
  if (const char mark = options.separator.value_or(','); mark != '\t' && (mark <= ' ' || mark > '~' || mark == '"')) {
    fail(who, "the separator must be a tab, or a visible ASCII character other than the quote");
  }
  if (options.decimal && options.decimal != '.' && options.decimal != ',') fail(who, "decimal must be '.' or ','");
  if (options.first_line.value_or(1) < 1) fail(who, "first_line is ", *options.first_line, ", and lines count from 1");
  if (options.last_line && *options.last_line < options.first_line.value_or(1)) {
    fail(who, "last_line is ", *options.last_line, ", which is before line ", options.first_line.value_or(1));
  }
  for (const std::int64_t line : options.skip_lines) {
    if (line < 1) fail(who, "skip_lines has ", line, ", and lines count from 1");
  }
  if (!options.schema) return;
  if (!options.columns.empty() || !options.text.empty()) fail(who, "give a schema, or columns and text, but not both");
  if (options.schema->columns.empty()) fail(who, "the schema has no columns");
  for (const auto& [name, type, categories] : options.schema->columns) {
    if (type != ColumnType::text && !categories.empty()) {
      fail(who, "the schema's ", printable(name), " is of type ", type, ", and only text has categories");
    }
  }
}

std::string contents_of(const std::string& path) {
  const detail::InputFile file(path);
  check_size(file.size());
  detail::InflatingReader reader(file);
  std::string bytes;
  bytes.reserve(file.size());
  std::string chunk(std::size_t{1} << 16, '\0');
  while (const std::size_t count = reader.read(chunk.data(), chunk.size())) {
    check_size(bytes.size() + count);
    bytes.append(chunk, 0, count);
  }
  return bytes;
}

/// The columns that the options ask for, each with its schema.
std::vector<std::pair<const TextColumn*, ColumnSchema>> choose_columns(const std::vector<TextColumn>& grid,
                                                                       const CsvOptions& options) {
  std::vector<std::string> names;
  for (const TextColumn& column : grid) names.push_back(column.name);
  const detail::NameIndex index(names);
  const auto find = [&](const std::string& name) {
    const std::vector<std::size_t> found = index.matches(name);
    if (found.size() != 1) reject(index.complaint(name));
    return &grid[found[0]];
  };

  std::vector<std::pair<const TextColumn*, ColumnSchema>> chosen;
  std::set<const TextColumn*> declared_text;
  if (options.schema) {
    for (const ColumnSchema& schema : options.schema->columns) {
      chosen.emplace_back(find(schema.name), schema);
      if (schema.type == ColumnType::text) declared_text.insert(chosen.back().first);
    }
    reject_footer(grid, declared_text, options);
    return chosen;
  }
  for (const std::string& name : options.text) declared_text.insert(find(name));
  reject_footer(grid, declared_text, options);
  const auto choose = [&](const TextColumn* column) {
    const auto schema_of = declared_text.contains(column) ? detail::csv::text_schema : detail::csv::infer_schema;
    chosen.emplace_back(column, schema_of(*column, options));
  };
  for (const std::string& name : options.columns) choose(find(name));
  if (options.columns.empty()) {
    for (const TextColumn& column : grid) choose(&column);
  }
  return chosen;
}

Table table_from(const std::string& text, const CsvOptions& options, const std::string& file) {
  const detail::csv::TableLayout layout = detail::csv::find_layout(text, options);
  check_cell_count(layout);
  detail::csv::RecordReader reader(layout.lines, layout.separator);
  const std::vector<TextColumn> grid = read_grid(reader, layout, options, file);

  detail::csv::ColumnConverter converter(grid, layout.separator, options);
  std::vector<Column> columns;
  for (auto& [column, schema] : choose_columns(grid, options)) {
    columns.push_back(converter.convert(*column, std::move(schema)));
  }
  return Table(std::move(columns));
}

}  // namespace

Table read_csv(const std::string& path, const CsvOptions& options) try {
  check_options("read_csv", options);
  const std::string text = detail::csv::decode(contents_of(path), options.encoding);
  return table_from(text, options, printable(path));
} catch (const detail::FileFault& fault) {
  fail("read_csv", "cannot read ", printable(path), ": ", fault.what());
}

Table parse_csv(std::string_view bytes, const CsvOptions& options) try {
  check_options("parse_csv", options);
  check_size(bytes.size());
  return table_from(detail::csv::decode(bytes, options.encoding), options, "the text");
} catch (const detail::FileFault& fault) {
  fail("parse_csv", "cannot read the text: ", fault.what());
}

}  // namespace kindling::data
