#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kindling::data {

/// What the cells of a column hold.
enum class ColumnType : std::uint8_t { number, boolean, text };

/// "number", "boolean" or "text".
std::string to_string(ColumnType type);

/// What a `Schema` fixes of one column.
struct ColumnSchema {
  std::string name;
  ColumnType type = ColumnType::number;
  std::vector<std::string> categories = {};  ///< of a text column; each one's position is its code

  bool operator==(const ColumnSchema&) const = default;
};

/// A table without its rows. Save it with a model, and give it to `read_csv` so that a later file has the same columns
/// in the same order, and the same code for each category.
struct Schema {
  std::vector<ColumnSchema> columns;

  /// Reads what `to_string` wrote. Throws, naming the line, if it cannot.
  static Schema parse(std::string_view text);

  bool operator==(const Schema&) const = default;
};

/// The form to put in a checkpoint: a line of CSV for each column, with its name, its type and its categories.
std::string to_string(const Schema& schema);

}  // namespace kindling::data
