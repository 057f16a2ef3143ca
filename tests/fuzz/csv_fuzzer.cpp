// Any bytes must give a table or an Error. A table must then survive being written out cleanly and read again.

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "harness.hpp"
#include "kindling/data/csv.hpp"

namespace kindling {
namespace {

using fuzz::require;

/// Runs something that may refuse its input, but only with an `Error`.
template <class Action>
void attempt(Action action) {
  try {
    action();
  } catch (const Error&) {
    // A refusal is a right answer.
  }
}

/// A byte of 0x80 or more after the text picks options, so that a plain CSV file is a seed as it stands.
data::CsvOptions take_options(fuzz::Bytes& bytes) {
  data::CsvOptions options;
  if (bytes.empty() || (bytes.back() & 0x80) == 0) return options;
  const int bits = bytes.back() & 0x7F;
  bytes = bytes.first(bytes.size() - 1);
  if (bits & 1) options.header = (bits & 2) != 0;
  if ((bits & 3) == 2) options.last_line = 4;
  if (bits & 4) options.decimal = ',';
  if (bits & 8) options.separator = ';';
  if (bits & 16) options.first_line = 2;
  if (bits & 32) options.skip_lines = {1, 3};
  if (bits & 64) options.text = {"a"};
  return options;
}

/// Numbers or codes, row by row, with NaN where they are missing.
std::vector<double> values_of(const data::Column& column) {
  if (column.type() != data::ColumnType::text) return column.to_float(DType::f64).to_vector<double>();
  std::vector<double> codes;
  for (const std::int64_t code : column.to_int({.missing = -1}).to_vector()) codes.push_back(code < 0 ? NAN : code);
  return codes;
}

std::string in_quotes(std::string_view text) {
  std::string field = "\"";
  for (const char byte : text) field.append(byte == '"' ? 2 : 1, byte);
  return field + '"';
}

std::string written_cleanly(const data::Table& table) {
  // The first column is extra, so that no row is blank.
  std::vector<std::string> lines(static_cast<std::size_t>(table.row_count()) + 1, "0");
  for (std::int64_t position = 0; position < table.column_count(); ++position) {
    lines[0] += ",c" + std::to_string(position);
    const std::vector<std::string> categories = table[position].categories();
    std::size_t line = 0;
    for (const double value : values_of(table[position])) {
      std::array<char, 32> digits = {};
      std::to_chars(digits.begin(), digits.end(), value);
      const bool is_text = !categories.empty() && !std::isnan(value);
      lines[++line] += ',' + in_quotes(is_text ? categories[static_cast<std::size_t>(value)] : digits.data());
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

void check(const data::Table& table) {
  data::Schema schema = table.schema();
  require(data::Schema::parse(to_string(schema)) == schema, "a schema survives as text");

  for (std::size_t i = 0; i < schema.columns.size(); ++i) schema.columns[i].name = 'c' + std::to_string(i);
  const std::string text = written_cleanly(table);
  const data::Table again = data::parse_csv(
      text, {.separator = ',', .header = true, .first_line = 1, .last_line = std::ssize(text), .schema = schema});
  require(again.row_count() == table.row_count(), "a clean copy has the same rows");
  for (std::int64_t position = 0; position < table.column_count(); ++position) {
    const std::vector<double> before = values_of(table[position]);
    require(std::memcmp(before.data(), values_of(again[position]).data(), before.size() * sizeof(double)) == 0,
            "a clean copy has the same values");
    attempt([&] { table[position].to_int(); });
  }
  attempt([&] { (void)table.take(IntTensor::from({table.row_count() - 1})).one_hot(); });
}

}  // namespace
}  // namespace kindling

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kindling;
  attempt([&] { data::Schema::parse({reinterpret_cast<const char*>(data), size}); });

  fuzz::Bytes bytes(data, size);
  const data::CsvOptions options = take_options(bytes);
  // The errors of `check` do not name the file, so they are findings.
  fuzz::try_reading(bytes, ".csv", [&](const std::string& path) { check(data::read_csv(path, options)); });
  return 0;
}
