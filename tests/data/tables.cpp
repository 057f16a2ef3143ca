#include "data/tables.hpp"

#include <cmath>
#include <sstream>

namespace kindling::test {

std::string describe(const data::Table& table) {
  std::ostringstream out;
  out.precision(15);
  for (const data::Column& column : table) {
    out << (out.tellp() == 0 ? "" : " ") << column.name();
    if (column.type() == data::ColumnType::text) {
      char before = '[';
      for (const std::int64_t code : column.to_int({.missing = -1}).to_vector()) {
        out << std::exchange(before, '|') << (code < 0 ? "" : column.categories().at(code));
      }
      out << ']';
    } else {
      const bool is_number = column.type() == data::ColumnType::number;
      char before = is_number ? '(' : '{';
      for (const double value : column.to_float(DType::f64).to_vector<double>()) {
        out << std::exchange(before, ' ');
        std::isnan(value) ? out << "NA" : out << value;
      }
      out << (is_number ? ')' : '}');
    }
  }
  return out.str();
}

void expect_table(std::string_view bytes, std::string_view description, const data::CsvOptions& options, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, testing::PrintToString(bytes));
  EXPECT_NO_THROW(EXPECT_EQ(describe(data::parse_csv(bytes, options)), description));
}

}  // namespace kindling::test
