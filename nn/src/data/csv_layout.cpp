// The guesses here are safe because each needs evidence, and because every row is then held to them.

#include "src/data/csv_layout.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "kindling/detail/file_input.hpp"
#include "src/data/column_data.hpp"
#include "src/data/csv_values.hpp"
#include "src/data/name_index.hpp"

namespace kindling::detail::csv {
namespace {

using data::ColumnType;
using data::CsvOptions;
using Records = std::span<const Record>;

constexpr std::size_t sampled_records = 200;
constexpr std::string_view separators = ",;\t|";

bool is_comment(const Record& record) { return record.fields[0].starts_with('#'); }

std::string_view cell_at(const Record& record, std::size_t position) {
  return position < record.fields.size() ? record.fields[position] : "";
}

/// The first records that are not blank, as one separator splits them.
struct Sample {
  Sample(Lines lines, char separator, const CsvOptions& options) : reader(lines, separator), separator(separator) {
    const std::set<std::int64_t> skipped(options.skip_lines.begin(), options.skip_lines.end());
    std::map<std::size_t, std::size_t> count_by_width;
    try {
      for (Record record; records.size() < sampled_records && reader.next(record);) {
        if (record.is_blank || skipped.contains(record.line)) continue;
        records.push_back(record);
        if (!is_comment(record) || record.fields.size() > 1) ++count_by_width[record.fields.size()];
      }
    } catch (const FileFault& fault) {
      broken_quoting = fault.what();
    }
    for (const auto& [fields, count] : count_by_width) {
      if (count >= agreeing) std::tie(width, agreeing) = std::pair(fields, count);
    }
  }

  /// The fields that another separator would split, although they are not numbers.
  std::size_t suspect_fields() const {
    std::size_t count = 0;
    for (const Record& record : records) {
      for (const std::string_view field : record.fields) {
        if (field.find_first_of(separators) != std::string_view::npos && type_of(field) == ColumnType::text) ++count;
      }
    }
    return count;
  }

  RecordReader reader;
  char separator;
  std::vector<Record> records;
  std::string broken_quoting;  ///< the fault that ended the sample, if one did
  std::size_t width = 1;       ///< the commonest number of fields
  std::size_t agreeing = 0;    ///< the records that have it
};

/// The one that cuts the most records into the same number of fields.
char find_separator(Lines lines, const CsvOptions& options) {
  struct Candidate {
    std::pair<std::size_t, std::int64_t> merit;
    char separator;
    std::int64_t line;
  };
  std::vector<Candidate> candidates;
  for (const char separator : separators) {
    const Sample sample(lines, separator, options);
    if (sample.width == 1 || (separator == ',' && options.decimal == ',' && sample.records[0].fields.size() == 1))
      continue;
    const auto suspects = static_cast<std::int64_t>(sample.suspect_fields());
    candidates.push_back({{sample.agreeing, -suspects}, separator, sample.records[0].line});
  }
  if (candidates.empty()) return options.decimal == ',' ? ';' : ',';
  std::stable_sort(candidates.begin(), candidates.end(), [](auto& a, auto& b) { return a.merit > b.merit; });
  if (candidates.size() > 1 && candidates[0].merit == candidates[1].merit) {
    const auto name = [](char separator) { return separator == '\t' ? "a tab" : concat('\'', separator, '\''); };
    reject("from line ", candidates[0].line, " on, the separator could be ", name(candidates[0].separator), " or ",
           name(candidates[1].separator), "; set {.separator}");
  }
  return candidates[0].separator;
}

/// The values in one column of some records.
struct Tally {
  Tally(Records records, std::size_t position, const CsvOptions& options) {
    std::map<ColumnType, std::size_t> count_by_type;
    for (const Record& record : records) {
      const std::string_view cell = cell_at(record, position);
      if (is_missing(cell, options)) continue;
      ++count;
      ++count_by_type[type_of(cell)];
      distinct.insert(cell);
    }
    for (const ColumnType each : {ColumnType::boolean, ColumnType::number}) {
      if (count > 0 && 2 * count_by_type[each] >= count) type = each;
    }
  }

  ColumnType type = ColumnType::text;
  std::size_t count = 0;
  std::set<std::string_view> distinct;
};

/// Whether the numbers in a record are such as people head columns with: years, or an evenly rising series.
bool has_labels_for_numbers(const Record& record) {
  std::vector<double> numbers;
  for (const std::string_view field : record.fields) {
    if (const auto number = parse_number(field, '.')) numbers.push_back(number->value);
  }
  if (numbers.empty()) return false;
  const auto is_year = [](double x) { return x >= 1800 && x <= 2200 && x == static_cast<int>(x); };
  if (std::all_of(numbers.begin(), numbers.end(), is_year)) return true;
  if (numbers.size() < 3) return numbers == std::vector<double>{0, 1};
  const double step = numbers[1] - numbers[0];
  const auto is_uneven = [step](double a, double b) { return !(std::abs(b - a - step) < step * 1e-6); };
  return std::adjacent_find(numbers.begin(), numbers.end(), is_uneven) == numbers.end();
}

/// Whether the record has a name that the options use.
bool has_requested_name(const Record& record, const CsvOptions& options) {
  std::set<std::string> requested;
  for (const std::string& name : options.columns) requested.insert(loose_spelling(name));
  for (const std::string& name : options.text) requested.insert(loose_spelling(name));
  if (options.schema) {
    for (const data::ColumnSchema& column : options.schema->columns) requested.insert(loose_spelling(column.name));
  }
  return std::any_of(record.fields.begin(), record.fields.end(), [&](std::string_view field) {
    return !field.empty() && requested.contains(loose_spelling(field));
  });
}

/// What the first of some records is.
struct Role {
  std::optional<bool> is_header;  ///< empty if that is ambiguous
  std::size_t doubtful_cell = 0;
};

/// Cells of the first record that speak for its being a header, and for its being a row of data.
struct Evidence {
  std::optional<std::size_t> header;
  std::optional<std::size_t> data;

  void add(std::size_t position, bool fits_column) {
    if (auto& side = fits_column ? data : header; !side) side = position;
  }
};

Role role_of_first(Records records, const CsvOptions& options) {
  const Record& first = records.front();
  if (has_requested_name(first, options)) return {true};
  // A header that comes again, as in joined files, is no evidence against itself.
  std::vector<Record> below;
  std::copy_if(records.begin() + 1, records.end(), std::back_inserter(below),
               [&](const Record& record) { return record.fields != first.fields; });

  Evidence by_type;
  Evidence by_category;
  for (std::size_t position = 0; position < first.fields.size(); ++position) {
    const std::string_view cell = first.fields[position];
    if (is_missing(cell, options)) continue;
    const Tally column(below, position, options);
    if (column.type != ColumnType::text) {
      by_type.add(position, type_of(cell) == column.type);
    } else if (column.count == 0) {
      if (type_of(cell) != ColumnType::text) by_type.add(position, true);
    } else if (column.distinct.contains(cell) || 2 * column.distinct.size() <= column.count) {
      by_category.add(position, column.distinct.contains(cell));
    }
  }
  const auto [header, data] = by_type.header || by_type.data ? by_type : by_category;
  if (header && !data) return {true};
  if (records.size() == 1 && !data) return {true};
  const bool is_labelled = has_labels_for_numbers(first) && !below.empty() && !has_labels_for_numbers(below[0]);
  if (data && !header && !is_labelled) return {false};
  return {std::nullopt, data.value_or(0)};
}

/// How many of the sample's records are a title, or notes, above the table.
std::size_t title_length(const Sample& sample, const CsvOptions& options) {
  const Records records = sample.records;
  const auto fits = [&](const Record& record) { return record.fields.size() == sample.width; };
  const auto is_mere_comment = [&](const Record& record) { return is_comment(record) && !fits(record); };
  const auto comments = std::find_if_not(records.begin(), records.end() - 1, is_mere_comment) - records.begin();
  if (options.header == false) return static_cast<std::size_t>(comments);

  // A header names every column that is in use, except perhaps the first, which holds the rows' labels.
  std::set<std::size_t> in_use;
  for (const Record& record : records.subspan(records.size() / 2)) {
    for (std::size_t position = 0; fits(record) && position < sample.width; ++position) {
      if (!record.fields[position].empty()) in_use.insert(position);
    }
  }
  if (!in_use.empty()) in_use.erase(in_use.begin());
  const auto header = std::find_if(records.begin(), records.end(), [&](const Record& record) {
    return !is_comment(record) &&
           std::none_of(in_use.begin(), in_use.end(), [&](std::size_t at) { return cell_at(record, at).empty(); });
  });
  if (header == records.begin() || records.end() - header < 2) return static_cast<std::size_t>(comments);

  // Only a header shows that what is above it is not part of the table.
  const std::optional<bool> is_header = role_of_first({header, records.end()}, options).is_header;
  const auto is_title = [&](const Record& record) {
    if (is_comment(record) && !fits(record)) return true;
    const auto filled = std::count_if(record.fields.begin(), record.fields.end(), [](auto x) { return !x.empty(); });
    const auto is_number = [](std::string_view cell) { return type_of(cell) == ColumnType::number; };
    const bool could_be_data = fits(record) && std::any_of(record.fields.begin(), record.fields.end(), is_number);
    return !could_be_data && (is_header || filled == 1);
  };
  const bool has_title = is_header != false && std::all_of(records.begin(), header, is_title);
  return static_cast<std::size_t>(has_title ? header - records.begin() : comments);
}

bool starts_with_header(Records records, const CsvOptions& options) {
  const auto [is_header, position] = role_of_first(records, options);
  if (is_header) return *is_header;
  reject(place_of_cell(records[0].line, position), ": \"", printable(records[0].fields[position]),
         "\" could be a column's name or a value; set {.header = true} or {.header = false}");
}

void skip_to(Lines& lines, std::int64_t number) {
  while (lines.number < number && !lines.text.empty()) lines.pop();
}

/// Removes a first line such as `sep=;`, which is Excel's convention, and returns its separator.
std::optional<char> take_announced_separator(Lines& lines) {
  Lines rest = lines;
  std::string_view line = rest.pop();
  if (line.size() == 7 && line.starts_with('"') && line.ends_with('"')) line = line.substr(1, 5);
  if (line.size() != 5 || !line.starts_with("sep=") || separators.find(line[4]) == std::string_view::npos) return {};
  lines = rest;
  return line[4];
}

}  // namespace

TableLayout find_layout(std::string_view text, const CsvOptions& options) {
  Lines lines{text};
  const std::optional<char> announced = take_announced_separator(lines);
  skip_to(lines, options.first_line.value_or(1));
  const std::optional<char> separator = options.separator ? options.separator : announced;

  const Sample sample(lines, separator ? *separator : find_separator(lines, options), options);
  if (!sample.broken_quoting.empty()) reject(sample.broken_quoting);
  if (sample.records.empty())
    reject("it is empty", options.first_line ? concat(" from line ", *options.first_line) : "");

  const Records table = Records(sample.records).subspan(options.first_line ? 0 : title_length(sample, options));
  skip_to(lines, table[0].line);
  return {lines, sample.separator, options.header ? *options.header : starts_with_header(table, options), sample.width};
}

}  // namespace kindling::detail::csv
