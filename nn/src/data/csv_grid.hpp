#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kindling/data/csv.hpp"
#include "kindling/detail/file_input.hpp"
#include "src/data/column_data.hpp"
#include "src/data/csv_layout.hpp"

namespace kindling::detail::csv {

/// A column of the file, as text.
struct TextColumn {
  std::string name;
  std::size_t position = 0;
  std::vector<std::string_view> cells;
  std::shared_ptr<const RowOrigins> origins;

  std::int64_t line(std::size_t row) const { return origins->lines[row]; }

  template <class... Parts>
  [[noreturn]] void reject_cell(std::size_t row, const Parts&... cause) const {
    reject(place_of_cell(line(row), position, name), ": \"", printable(cells[row]), "\" ", cause...);
  }
};

/// Reads the rows that `layout` describes into columns, whose cells last as long as `reader`. Rejects rows of unequal
/// length, names that come twice, and a table without rows.
std::vector<TextColumn> read_grid(RecordReader& reader, const TableLayout& layout, const data::CsvOptions& options,
                                  const std::string& file);

}  // namespace kindling::detail::csv
