#include "kindling/data/table.hpp"

#include <cmath>
#include <map>
#include <set>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/ops.hpp"
#include "src/data/column_data.hpp"
#include "src/data/name_index.hpp"

namespace kindling::data {
namespace {

using detail::ColumnData;
using detail::fail;
using detail::printable;
using detail::RowOrigins;

/// A text column with a category in every row would otherwise take the square of its size.
constexpr std::size_t max_one_hot_cells = std::size_t{1} << 28;

template <class T>
std::vector<T> picked(const std::vector<T>& all, const std::vector<std::int64_t>& rows) {
  std::vector<T> some;
  if (all.empty()) return some;
  some.reserve(rows.size());
  for (const std::int64_t row : rows) some.push_back(all[static_cast<std::size_t>(row)]);
  return some;
}

Column indicator(const ColumnData& text, std::size_t code) {
  const std::string name = text.schema.name + '=' + text.schema.categories[code];
  ColumnData column{{name, ColumnType::boolean}, text.values, {}, text.origins, text.position};
  for (double& value : column.values) {
    if (!std::isnan(value)) value = value == static_cast<double>(code) ? 1 : 0;
  }
  return Column(std::make_shared<ColumnData>(std::move(column)));
}

template <class Convert>
auto side_by_side(const Table& table, Convert convert) {
  std::vector<std::invoke_result_t<Convert, Column>> tensors;
  for (const Column& column : table) tensors.push_back(convert(column));
  return stack(tensors).transpose().contiguous();
}

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  if (columns_.empty()) fail("Table", "a table needs at least one column");
  std::set<std::string_view> seen;
  for (const Column& column : columns_) {
    if (!seen.insert(column.name()).second) fail("Table", "two columns are named ", printable(column.name()));
    if (std::ssize(column.data_->values) != row_count()) {
      fail("Table", printable(columns_[0].name()), " has ", row_count(), " rows and ", printable(column.name()),
           " has ", column.data_->values.size());
    }
  }
  index_ = std::make_shared<detail::NameIndex>(names());
}

std::int64_t Table::row_count() const { return std::ssize(columns_[0].data_->values); }

std::vector<std::string> Table::names() const {
  std::vector<std::string> names;
  for (const Column& column : columns_) names.push_back(column.name());
  return names;
}

Schema Table::schema() const {
  Schema schema;
  for (const Column& column : columns_) schema.columns.push_back(column.data_->schema);
  return schema;
}

std::size_t Table::position_of(std::string_view name) const {
  const std::vector<std::size_t> found = index_->matches(name);
  if (found.size() != 1) fail("Table", index_->complaint(name));
  return found[0];
}

bool Table::contains(std::string_view name) const { return index_->matches(name).size() == 1; }

Column Table::operator[](std::string_view name) const { return columns_[position_of(name)]; }

Column Table::operator[](std::int64_t position) const {
  if (position < -column_count() || position >= column_count()) {
    fail("Table", "there is no column at position ", position, " among ", column_count());
  }
  return columns_[static_cast<std::size_t>(position < 0 ? position + column_count() : position)];
}

Table Table::select(const std::vector<std::string>& names) const {
  std::vector<Column> selected;
  for (const std::string& name : names) selected.push_back((*this)[name]);
  return Table(std::move(selected));
}

Table Table::drop(const std::vector<std::string>& names) const {
  std::set<std::size_t> dropped;
  for (const std::string& name : names) dropped.insert(position_of(name));
  std::vector<Column> kept;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!dropped.contains(i)) kept.push_back(columns_[i]);
  }
  return Table(std::move(kept));
}

Table Table::take(const IntTensor& rows) const {
  const std::vector<std::int64_t> positions = rows.to_vector();
  if (rows.dim() != 1) fail("Table::take", "the rows have shape ", rows.shape(), ", and must be a vector");
  for (const std::int64_t row : positions) {
    if (row < 0 || row >= row_count()) fail("Table::take", "there is no row ", row, " among ", row_count());
  }
  std::map<const RowOrigins*, std::shared_ptr<const RowOrigins>> new_origins;  // one for each file, not each column
  std::vector<Column> taken;
  for (const Column& column : columns_) {
    const auto& [schema, values, large_integers, origins, position] = *column.data_;
    auto& shared = new_origins[origins.get()];
    if (!shared) shared = std::make_shared<RowOrigins>(RowOrigins{origins->file, picked(origins->lines, positions)});
    taken.emplace_back(std::make_shared<ColumnData>(
        ColumnData{schema, picked(values, positions), picked(large_integers, positions), shared, position}));
  }
  return Table(std::move(taken));
}

Table Table::drop_missing(const std::vector<std::string>& names) const {
  const BoolTensor incomplete = (names.empty() ? *this : select(names)).missing().any(1);
  return take((~incomplete).nonzero().flatten());
}

Table Table::one_hot() const {
  std::vector<Column> encoded;
  for (const Column& column : columns_) {
    const ColumnData& data = *column.data_;
    const std::size_t categories = data.schema.categories.size();
    if (categories * data.values.size() > max_one_hot_cells) {
      fail("one_hot", printable(column.name()), " has ", categories, " categories in ", row_count(),
           " rows, which is too many; drop() it, or give its to_int() to an Embedding");
    }
    if (column.type() != ColumnType::text) encoded.push_back(column);
    for (std::size_t code = 0; code < categories; ++code) encoded.push_back(indicator(data, code));
  }
  return Table(std::move(encoded));
}

Tensor Table::to_float(DType dtype) const {
  return side_by_side(*this, [&](const Column& column) { return column.to_float(dtype); });
}

IntTensor Table::to_int(const FillOptions<std::int64_t>& options) const {
  return side_by_side(*this, [&](const Column& column) { return column.to_int(options); });
}

BoolTensor Table::to_bool(const FillOptions<bool>& options) const {
  return side_by_side(*this, [&](const Column& column) { return column.to_bool(options); });
}

BoolTensor Table::missing() const {
  return side_by_side(*this, [](const Column& column) { return column.missing(); });
}

}  // namespace kindling::data
