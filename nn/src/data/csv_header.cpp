#include "src/data/csv_header.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "src/data/csv_values.hpp"
#include "src/data/name_index.hpp"

namespace kindling::detail::csv {
namespace {

using data::ColumnType;
using data::CsvOptions;

/// The values in one column of some records.
struct Tally {
  Tally(Records records, std::size_t position, const CsvOptions& options) {
    std::map<ColumnType, std::size_t> count_by_type;
    for (const Record& record : records) {
      const std::string_view cell = record.field(position);
      if (is_missing(cell, options)) continue;
      ++count;
      ++count_by_type[type_of(cell)];
      ++occurrences[cell];
    }
    for (const ColumnType each : {ColumnType::boolean, ColumnType::number}) {
      if (count > 0 && 2 * count_by_type[each] >= count) type = each;
    }
  }

  /// Whether a value that is not here would be a surprise. The share of those that come once estimates its chance.
  bool is_closed_set() const {
    const auto singles = std::count_if(occurrences.begin(), occurrences.end(), [](auto x) { return x.second == 1; });
    return count > 0 && 50 * static_cast<std::size_t>(singles) <= count;
  }

  ColumnType type = ColumnType::text;
  std::size_t count = 0;
  std::map<std::string_view, std::size_t> occurrences;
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

/// The first cells of a record that speak for its being a header, and for its being a row of data.
struct Evidence {
  std::optional<std::size_t> header;
  std::optional<std::size_t> data;

  void add(std::size_t position, bool fits_column) {
    if (auto& side = fits_column ? data : header; !side) side = position;
  }
};

}  // namespace

Verdict judge_first(Records records, const CsvOptions& options) {
  const Record& first = records.front();
  if (has_requested_name(first, options)) return {Role::header};
  // A header that comes again, as in joined files, is no evidence against itself.
  std::vector<Record> below;
  std::copy_if(records.begin() + 1, records.end(), std::back_inserter(below),
               [&](const Record& record) { return record.fields != first.fields; });

  Evidence by_type;
  Evidence by_category;
  bool is_all_text = true;
  for (std::size_t position = 0; position < first.fields.size(); ++position) {
    const std::string_view cell = first.fields[position];
    const Tally column(below, position, options);
    if (column.type != ColumnType::text) is_all_text = false;
    if (is_missing(cell, options)) continue;
    if (column.type != ColumnType::text) {
      by_type.add(position, type_of(cell) == column.type);
    } else if (column.count == 0 && type_of(cell) != ColumnType::text) {
      by_type.add(position, true);
    } else if (column.occurrences.contains(cell) || column.is_closed_set()) {
      by_category.add(position, column.occurrences.contains(cell));
    }
  }

  if (by_type.data) {
    const bool is_labelled = has_labels_for_numbers(first) && !below.empty() && !has_labels_for_numbers(below[0]);
    return {by_type.header || is_labelled ? Role::unclear : Role::data, *by_type.data};
  }
  if (by_type.header) return {Role::header};
  if (by_category.data) return {by_category.header ? Role::unclear : Role::data, *by_category.data};
  return {records.size() == 1 || (by_category.header && is_all_text) ? Role::likely_header : Role::unclear};
}

}  // namespace kindling::detail::csv
