#include "kindling/data/schema.hpp"

#include "kindling/detail/file_input.hpp"
#include "src/data/csv_records.hpp"

namespace kindling::data {
namespace {

ColumnSchema column_from(const detail::csv::Record& record) {
  const auto& fields = record.fields;
  for (const ColumnType type : {ColumnType::number, ColumnType::boolean, ColumnType::text}) {
    if (fields.size() >= 2 && fields[1] == to_string(type) && (fields.size() == 2 || type == ColumnType::text)) {
      return {std::string(fields[0]), type, {fields.begin() + 2, fields.end()}};
    }
  }
  detail::reject("line ", record.line, " is not a name followed by number, by boolean, or by text and its categories");
}

}  // namespace

std::string to_string(ColumnType type) {
  if (type == ColumnType::text) return "text";
  return type == ColumnType::boolean ? "boolean" : "number";
}

std::string to_string(const Schema& schema) {
  std::string text;
  for (const auto& [name, type, categories] : schema.columns) {
    text += detail::csv_string(name) + ',' + to_string(type);
    for (const std::string& category : categories) text += ',' + detail::csv_string(category);
    text += '\n';
  }
  return text;
}

Schema Schema::parse(std::string_view text) try {
  Schema schema;
  detail::csv::RecordReader reader({text}, ',');
  for (detail::csv::Record record; reader.next(record);) {
    if (!record.is_blank) schema.columns.push_back(column_from(record));
  }
  return schema;
} catch (const detail::FileFault& fault) {
  detail::fail("Schema::parse", fault.what());
}

}  // namespace kindling::data
