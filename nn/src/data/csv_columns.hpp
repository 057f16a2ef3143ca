#pragma once

#include <optional>
#include <span>

#include "kindling/data/csv.hpp"
#include "src/data/csv_grid.hpp"

namespace kindling::detail::csv {

/// The type and the categories that a column's cells suggest. Rejects categories that look like slips.
data::ColumnSchema infer_schema(const TextColumn& column, const data::CsvOptions& options);

/// Each distinct cell as a category.
data::ColumnSchema text_schema(const TextColumn& column, const data::CsvOptions& options);

/// Turns the columns of one file into values.
class ColumnConverter {
 public:
  ColumnConverter(std::span<const TextColumn> grid, char separator, const data::CsvOptions& options)
      : grid_(grid), separator_(separator), options_(options) {}

  /// Rejects a cell that does not fit the schema, or that could be two numbers.
  data::Column convert(const TextColumn& column, data::ColumnSchema schema);

 private:
  void read_numbers(const TextColumn& column, ColumnData& data);
  bool trusts_point() const;
  char decimal_for_ambiguous(const TextColumn& column, std::size_t row);

  std::span<const TextColumn> grid_;
  char separator_;
  const data::CsvOptions& options_;
  std::optional<std::string> marks_in_file_;  ///< the decimal marks that its numbers prove, once that is needed
};

}  // namespace kindling::detail::csv
