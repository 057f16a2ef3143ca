#pragma once

// What the text of one cell can mean.

#include <cstdint>
#include <optional>
#include <string_view>

#include "kindling/data/csv.hpp"

namespace kindling::detail::csv {

struct ParsedNumber {
  double value = 0;
  std::int64_t large_integer = 0;  ///< the exact value, if it fits here and not in a double
};

/// `decimal` is '.' or ','. The other of the two may group thousands, as may spaces and apostrophes.
std::optional<ParsedNumber> parse_number(std::string_view cell, char decimal);

/// True, false, yes or no, in any letter case.
std::optional<bool> parse_bool(std::string_view cell);

bool is_missing(std::string_view cell, const data::CsvOptions& options);

/// What a cell that is not missing would be on its own, with either decimal mark.
data::ColumnType type_of(std::string_view cell);

/// Whether a person would take the cell for a number: `$5`, `12 kg`, `(3.5)` and `1e999` too, but no date and no `1st`.
bool resembles_number(std::string_view cell);

}  // namespace kindling::detail::csv
