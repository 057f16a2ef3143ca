#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kindling/data/schema.hpp"

namespace kindling::detail {

/// Where a table's rows were read, for messages.
struct RowOrigins {
  std::string file;
  std::vector<std::int64_t> lines;
};

/// From here on a double cannot tell one integer from the next.
inline constexpr double first_inexact_integer = 0x1p53;

struct ColumnData {
  data::ColumnSchema schema;
  /// Numbers, 0 and 1, or the codes of categories. NaN where a value is missing.
  std::vector<double> values;
  /// Empty, or for each row the integer that `values` had to round, if there is one.
  std::vector<std::int64_t> large_integers;
  std::shared_ptr<const RowOrigins> origins;
  std::size_t position = 0;  ///< in the file
};

/// `line 5, column 3 (mass)`, for a position counted from 0.
std::string place_of_cell(std::int64_t line, std::size_t position, std::string_view name = "");

}  // namespace kindling::detail
