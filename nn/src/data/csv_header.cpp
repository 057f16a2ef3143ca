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
    std::size_t typed = 0;
    for (const Record& record : records) {
      const std::string_view cell = record.field(position);
      if (is_missing(cell, options)) continue;
      ++count;
      ++occurrences[cell];
      if (is_placeholder(cell)) continue;
      ++typed;
      ++count_by_type[type_of(cell)];
    }
    for (const ColumnType each : {ColumnType::boolean, ColumnType::number}) {
      if (typed > 0 && 2 * count_by_type[each] >= typed) type = each;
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

using Numbers = std::vector<double>;

Numbers numbers_in(const Record& record) {
  Numbers numbers;
  for (const std::string_view field : record.fields) {
    if (const auto number = parse_number(field, '.')) numbers.push_back(number->value);
  }
  return numbers;
}

bool are_years(const Numbers& numbers) {
  const auto is_year = [](double x) { return x >= 1800 && x <= 2200 && x == static_cast<int>(x); };
  return !numbers.empty() && std::all_of(numbers.begin(), numbers.end(), is_year);
}

bool rise_evenly(const Numbers& numbers) {
  if (numbers.size() < 2) return false;
  const double step = numbers[1] - numbers[0];
  if (numbers.size() == 2) return step == 1 && (numbers[0] == 0 || are_years(numbers));
  const auto is_uneven = [step](double a, double b) { return !(std::abs(b - a - step) < step * 1e-6); };
  return std::adjacent_find(numbers.begin(), numbers.end(), is_uneven) == numbers.end();
}

/// Whether the record is `0,1,2`, as pandas heads columns that have no names, perhaps after an index's empty cell.
bool counts_its_columns(const Record& record) {
  const auto fields = std::span(record.fields).subspan(record.fields[0].empty() ? 1 : 0);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] != std::to_string(i)) return false;
  }
  return !fields.empty();
}

/// Whether the numbers in a record are such as people head columns with, and those of some row below it are not.
bool has_labels_for_numbers(const Record& record, Records below) {
  const auto sets_apart = [&](auto holds) {
    const auto differs = [&](const Record& row) {
      const Numbers numbers = numbers_in(row);
      return !numbers.empty() && !holds(numbers);
    };
    return holds(numbers_in(record)) && std::any_of(below.begin(), below.end(), differs);
  };
  return (!below.empty() && counts_its_columns(record)) || sets_apart(are_years) || sets_apart(rise_evenly);
}

/// Whether the record is several words, all of which are far more common as names of columns than as values.
bool has_usual_names(const Record& record) {
  const std::set<std::string_view> usual = {
      "address",  "answer",    "category",  "city",   "class", "comment",  "country", "date", "description", "email",
      "file",     "filename",  "firstname", "id",     "label", "lastname", "name",    "path", "question",    "review",
      "sentence", "sentiment", "source",    "target", "text",  "title",    "type",    "url"};
  const auto is_usual = [&](std::string_view field) { return usual.contains(loose_spelling(field)); };
  return record.fields.size() > 1 && std::all_of(record.fields.begin(), record.fields.end(), is_usual);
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
  std::optional<std::size_t> flawed;
  bool is_all_text = true;
  for (std::size_t position = 0; position < first.fields.size(); ++position) {
    const std::string_view cell = first.fields[position];
    const Tally column(below, position, options);
    if (column.type != ColumnType::text) is_all_text = false;
    if (is_missing(cell, options)) continue;
    if (column.type != ColumnType::text) {
      const bool fits = type_of(cell) == column.type;
      // The likes of `-` and `<0.1` may be a name or a flawed value. They only keep the row from passing for data.
      if (fits || !(is_placeholder(cell) || resembles_number(cell))) {
        by_type.add(position, fits);
      } else if (!flawed) {
        flawed = position;
      }
    } else if (column.count == 0 && type_of(cell) != ColumnType::text) {
      by_type.add(position, true);
    } else if (column.occurrences.contains(cell) || column.is_closed_set()) {
      by_category.add(position, column.occurrences.contains(cell));
    }
  }

  if (by_type.data) {
    const bool is_doubtful = by_type.header || flawed || has_labels_for_numbers(first, below);
    return {is_doubtful ? Role::unclear : Role::data, *by_type.data};
  }
  if (by_type.header) return by_category.data ? Verdict{Role::unclear, *by_type.header} : Verdict{Role::header};
  if (flawed) return {Role::unclear, *flawed};
  if (by_category.data) return {by_category.header ? Role::unclear : Role::data, *by_category.data};
  const bool is_likely = records.size() == 1 || (by_category.header && is_all_text) || has_usual_names(first);
  return {is_likely ? Role::likely_header : Role::unclear};
}

}  // namespace kindling::detail::csv
