#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kindling/data/table.hpp"

namespace kindling::data {

/// What is left out here is worked out from the file. Where the file is ambiguous, the error names the option to set.
struct CsvOptions {
  std::optional<char> separator = std::nullopt;
  std::optional<char> decimal = std::nullopt;             ///< '.' or ','
  std::optional<StrictBool> header = std::nullopt;        ///< without one the columns are `column_1` and so on
  std::optional<std::int64_t> first_line = std::nullopt;  ///< of the table, header included, counted from 1
  std::optional<std::int64_t> last_line = std::nullopt;   ///< of the table, which then has no totals or notes
  std::vector<std::int64_t> skip_lines = {};              ///< rows to leave out, such as units or totals
  std::optional<std::string> encoding = std::nullopt;     ///< as iconv names it
  /// The texts that stand for a missing value, as an empty cell always does. Numbers match by value.
  std::vector<std::string> missing = {"NA",  "N/A",  "n/a",  "#N/A", "<NA>", "NaN",  "nan",
                                      "NAN", "-NaN", "-nan", "-NAN", "NULL", "null", "?"};
  std::vector<std::string> columns = {};  ///< the only ones to read, in this order
  std::vector<std::string> text = {};     ///< columns whose cells are categories, even numbers, unless they are missing
  /// Fixes the columns, their types and their categories, in the place of `columns` and `text`.
  std::optional<Schema> schema = std::nullopt;
  bool unknown_as_missing = false;  ///< for a category that is not in the schema, which is otherwise an error
};

/// Reads a table as people and spreadsheets save it, plain or gzipped. Throws, naming the file, the line, the column
/// and the cause, if it is malformed or could be read in two ways. docs/data.md has the rules.
Table read_csv(const std::string& path, const CsvOptions& options = {});

/// The same for the bytes of a file that is not gzipped.
Table parse_csv(std::string_view bytes, const CsvOptions& options = {});

}  // namespace kindling::data
