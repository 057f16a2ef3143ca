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

  bool operator==(const ParsedNumber&) const = default;
};

/// `decimal` is '.' or ','. The other of the two may group thousands, as may spaces and apostrophes.
std::optional<ParsedNumber> parse_number(std::string_view cell, char decimal);

/// True, false, yes or no, in any letter case.
std::optional<bool> parse_bool(std::string_view cell);

bool is_missing(std::string_view cell, const data::CsvOptions& options);

/// Whether the cell is what people and spreadsheets put where they have no value: `-`, `n.a.`, `None`, `#DIV/0!`.
bool is_placeholder(std::string_view cell);

/// What a cell that is not missing would be on its own, with either decimal mark.
data::ColumnType type_of(std::string_view cell);

/// Whether a person would take the cell for a number: `$5`, `12 kg`, `(3.5)` and `1e999` too, but no date, and no
/// `1st`, `9am`, `2XL` or `>50K`.
bool resembles_number(std::string_view cell);

/// Whether the cell is capitals and then digits, such as `PC 17599`.
bool is_code(std::string_view cell);

}  // namespace kindling::detail::csv
