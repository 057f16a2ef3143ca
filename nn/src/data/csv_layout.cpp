// The guesses here are safe because each needs evidence, and because every row is then held to them.

#include "src/data/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "kindling/detail/file_input.hpp"
#include "src/data/column_data.hpp"
#include "src/data/csv_header.hpp"
#include "src/data/csv_values.hpp"

namespace kindling::detail::csv {
namespace {

using data::ColumnType;
using data::CsvOptions;

constexpr std::size_t sampled_records = 200;
constexpr std::string_view separators = ",;\t|";

bool is_comment(const Record& record) { return record.fields[0].starts_with('#'); }

/// The first records that are not blank, as one separator splits them.
struct Sample {
  Sample(Lines lines, char separator, const CsvOptions& options) : reader(lines, separator), separator(separator) {
    const std::set<std::int64_t> skipped(options.skip_lines.begin(), options.skip_lines.end());
    std::map<std::size_t, std::size_t> count_by_width;
    try {
      for (Record record; records.size() < sampled_records && reader.next(record);) {
        if (skipped.contains(record.line)) continue;
        if (record.is_blank) {
          if (!records.empty()) after_gap.insert(records.size());
          continue;
        }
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
  std::int64_t suspect_fields() const {
    std::int64_t count = 0;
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
  std::set<std::size_t> after_gap;  ///< the positions of the records that have an empty row above them
  std::string broken_quoting;       ///< the fault that ended the sample, if one did
  std::size_t width = 1;            ///< the commonest number of fields
  std::size_t agreeing = 0;         ///< the records that have it
};

/// Whether the lines are numbers with decimal commas, one to a line, perhaps below a name.
bool is_one_column_with_commas(Lines lines, const CsvOptions& options) {
  const Sample sample(lines, ';', options);
  const auto is_one_value = [](const Record& record) {
    const std::string_view cell = record.fields[0];
    return record.fields.size() == 1 && (cell.find(',') == std::string_view::npos || parse_number(cell, ','));
  };
  return sample.broken_quoting.empty() && std::all_of(sample.records.begin(), sample.records.end(), is_one_value);
}

/// The one that cuts the most records into the same number of fields.
char find_separator(Lines lines, const CsvOptions& options) {
  std::string best;  // several, if they tie
  std::pair<std::size_t, std::int64_t> best_merit;
  std::int64_t first_line = 0;
  for (const char separator : separators) {
    const Sample sample(lines, separator, options);
    if (sample.width == 1) continue;
    const std::pair merit(sample.agreeing, -sample.suspect_fields());
    if (merit < best_merit) continue;
    if (merit > best_merit) best.clear();
    best += separator;
    best_merit = merit;
    first_line = sample.records[0].line;
  }
  if (best.size() > 1) {
    const auto name = [](char separator) { return separator == '\t' ? "a tab" : concat('\'', separator, '\''); };
    reject("from line ", first_line, " on, the separator could be ", name(best[0]), " or ", name(best[1]),
           "; set {.separator}");
  }
  if (!best.empty() && best != ",") return best[0];
  return options.decimal == ',' && is_one_column_with_commas(lines, options) ? ';' : ',';
}

/// The position of the first record that could be the header: one that names every column in use, except perhaps the
/// first, which holds the rows' labels.
std::size_t first_full_record(const Sample& sample) {
  const Records records = sample.records;
  std::set<std::size_t> in_use;
  for (const Record& record : records.subspan(records.size() / 2)) {
    for (std::size_t position = 0; record.fields.size() == sample.width && position < sample.width; ++position) {
      if (!record.fields[position].empty()) in_use.insert(position);
    }
  }
  if (!in_use.empty()) in_use.erase(in_use.begin());
  const auto is_full = [&](const Record& record) {
    return !is_comment(record) &&
           std::none_of(in_use.begin(), in_use.end(), [&](std::size_t at) { return record.field(at).empty(); });
  };
  return static_cast<std::size_t>(std::find_if(records.begin(), records.end(), is_full) - records.begin());
}

std::int64_t filled_fields(const Record& record) {
  return std::count_if(record.fields.begin(), record.fields.end(), [](auto field) { return !field.empty(); });
}

/// Whether the first `count` records could be a title: a table follows, and none is as wide as that with a number.
bool could_be_title(const Sample& sample, std::size_t count) {
  const auto is_row = [&](const Record& record) {
    const auto is_number = [](std::string_view cell) { return type_of(cell) == ColumnType::number; };
    return record.fields.size() == sample.width && std::any_of(record.fields.begin(), record.fields.end(), is_number);
  };
  const Records records = sample.records;
  return count > 0 && count + 2 <= records.size() && std::ranges::none_of(records.first(count), is_row);
}

[[noreturn]] void reject_two_headers(const Record& upper, const Record& lower) {
  const auto cell = std::find_if(upper.fields.begin(), upper.fields.end(), [](auto field) { return !field.empty(); });
  const auto position = static_cast<std::size_t>(cell - upper.fields.begin());
  reject(place_of_cell(upper.line, position), ": \"", printable(upper.field(position)),
         "\" could start a title or the header; set {.first_line = ", lower.line, "} or {.first_line = ", upper.line,
         "}, and list a row of units in {.skip_lines}");
}

/// Whether the `count` records above the first full one are a title. Only a header below them shows that they are not
/// part of the table.
bool is_sparse_title(const Sample& sample, std::size_t count, const CsvOptions& options) {
  if (!could_be_title(sample, count)) return false;
  const Records records = sample.records;
  const Role role = judge_first(records.subspan(count), options).role;
  if (role == Role::data && options.header != true) return false;
  const auto is_no_row = [&](const Record& record) {
    return role == Role::header || filled_fields(record) == 1 ||
           (is_comment(record) && record.fields.size() != sample.width);
  };
  if (!std::ranges::all_of(records.first(count), is_no_row)) return false;

  // A header may leave a column unnamed too, with units or data right below it.
  const Record& last = records[count - 1];
  const bool adjoins = last.fields.size() == sample.width && !sample.after_gap.contains(count);
  const bool has_names = filled_fields(last) > 1 || (role == Role::data && sample.width == 2);
  if (adjoins && has_names && (role == Role::data || !is_comment(last))) reject_two_headers(last, records[count]);
  return true;
}

/// Whether the full record at `position` ends a title, as an empty row and then a header show.
bool ends_title(const Sample& sample, std::size_t position, const CsvOptions& options) {
  const std::size_t next = position + 1;
  if (!could_be_title(sample, next)) return false;
  const Records records = sample.records;
  const Role role = judge_first(records.subspan(next), options).role;
  if (sample.after_gap.contains(next) && !sample.after_gap.contains(next + 1)) {
    if (role != Role::header && role != Role::data) reject_two_headers(records[position], records[next]);
    return role == Role::header;
  }
  // Among numbers a second header fails as a value, but among text it would pass. Few rows say too little about it.
  const auto is_copy = [&](const Record& record) { return record.fields == records[next].fields; };
  if (role == Role::likely_header && records.size() >= 50 && std::ranges::count_if(records, is_copy) == 1) {
    reject_two_headers(records[position], records[next]);
  }
  return false;
}

/// How many of the sample's records are above the table.
std::size_t preamble_length(const Sample& sample, const CsvOptions& options) {
  if (options.first_line) return 0;
  if (options.header != false) {
    const std::size_t full = first_full_record(sample);
    if (ends_title(sample, full, options)) return full + 1;
    if (is_sparse_title(sample, full, options)) return full;
  }
  const Records records = sample.records;
  const auto is_note = [&](const Record& record) { return is_comment(record) && record.fields.size() != sample.width; };
  return static_cast<std::size_t>(std::find_if_not(records.begin(), records.end() - 1, is_note) - records.begin());
}

bool starts_with_header(Records records, const CsvOptions& options) {
  const auto [role, position] = judge_first(records, options);
  if (role != Role::unclear) return role != Role::data;
  reject(place_of_cell(records[0].line, position), ": \"", printable(records[0].fields[position]),
         "\" could be a column's name or a value; set {.header = true} or {.header = false}");
}

void skip_to(Lines& lines, std::int64_t number) {
  while (lines.number < number && !lines.text.empty()) lines.pop();
}

std::string_view up_to_line(std::string_view text, std::int64_t last) {
  Lines rest{text};
  while (rest.number <= last && !rest.text.empty()) rest.pop();
  return text.substr(0, text.size() - rest.text.size());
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
  Lines lines{options.last_line ? up_to_line(text, *options.last_line) : text};
  const std::optional<char> announced = take_announced_separator(lines);
  skip_to(lines, options.first_line.value_or(1));
  const std::optional<char> separator = options.separator ? options.separator : announced;

  const Sample sample(lines, separator ? *separator : find_separator(lines, options), options);
  if (!sample.broken_quoting.empty()) reject(sample.broken_quoting);
  if (sample.records.empty()) {
    reject("it is empty", options.first_line ? concat(" from line ", *options.first_line) : "");
  }

  const Records table = Records(sample.records).subspan(preamble_length(sample, options));
  skip_to(lines, table[0].line);
  return {lines, sample.separator, options.header ? bool{*options.header} : starts_with_header(table, options),
          sample.width};
}

}  // namespace kindling::detail::csv
