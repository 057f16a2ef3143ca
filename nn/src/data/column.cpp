#include <cmath>

#include "kindling/data/table.hpp"
#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/ops.hpp"
#include "src/data/column_data.hpp"

namespace kindling {

std::string detail::place_of_cell(std::int64_t line, std::size_t position, std::string_view name) {
  return concat("line ", line, ", column ", position + 1, name.empty() ? "" : concat(" (", printable(name), ')'));
}

namespace data {
namespace {

using detail::ColumnData;

template <class... Parts>
[[noreturn]] void fail_at(std::string_view who, const ColumnData& column, std::size_t row, const Parts&... cause) {
  detail::fail(who, column.origins->file, ", ",
               detail::place_of_cell(column.origins->lines[row], column.position, column.schema.name), ": ", cause...);
}

void refuse_text(std::string_view who, const ColumnData& column) {
  if (column.schema.type != ColumnType::text) return;
  for (std::size_t row = 0; row < column.values.size(); ++row) {
    if (std::isnan(column.values[row])) continue;
    const std::string& text = column.schema.categories[static_cast<std::size_t>(column.values[row])];
    fail_at(who, column, row, '"', detail::printable(text),
            "\" is text; use to_int() for the codes of categories, or the table's one_hot()");
  }
}

/// `convert(row)` for each cell that has a value.
template <class Element, class Fill, class Convert>
std::vector<Element> converted(std::string_view who, const ColumnData& column, const FillOptions<Fill>& options,
                               Convert convert) {
  std::vector<Element> elements(column.values.size());
  for (std::size_t row = 0; row < elements.size(); ++row) {
    if (!std::isnan(column.values[row])) {
      elements[row] = convert(row);
    } else if (options.missing) {
      elements[row] = *options.missing;
    } else {
      fail_at(who, column, row, "the value is missing; use drop_missing(), or give a stand-in with {.missing}");
    }
  }
  return elements;
}

}  // namespace

const std::string& Column::name() const { return data_->schema.name; }
ColumnType Column::type() const { return data_->schema.type; }
std::vector<std::string> Column::categories() const { return data_->schema.categories; }

Tensor Column::to_float(DType dtype) const {
  refuse_text("to_float", *data_);
  Tensor exact = Tensor::from(data_->values);
  if (dtype == exact.dtype()) return exact;
  Tensor rounded = exact.to_float(dtype);
  if (const IntTensor overflowed = (isinf(rounded) & ~isinf(exact)).nonzero(); overflowed.numel() > 0) {
    const auto row = overflowed[0].item<std::size_t>();
    fail_at("to_float", *data_, row, data_->values[row], " is too large for ", dtype);
  }
  return rounded;
}

IntTensor Column::to_int(const FillOptions<std::int64_t>& options) const {
  return IntTensor::from(converted<std::int64_t>("to_int", *data_, options, [&column = *data_](std::size_t row) {
    const double value = column.values[row];
    if (value != std::trunc(value)) fail_at("to_int", column, row, value, " is not a whole number");
    if (std::abs(value) < detail::first_inexact_integer) return static_cast<std::int64_t>(value);
    if (column.large_integers.empty() || column.large_integers[row] == 0) {
      fail_at("to_int", column, row, value, " is too large to be read exactly");
    }
    return column.large_integers[row];
  }));
}

BoolTensor Column::to_bool(const FillOptions<bool>& options) const {
  refuse_text("to_bool", *data_);
  return BoolTensor::from(converted<std::uint8_t>("to_bool", *data_, options, [&column = *data_](std::size_t row) {
    const double value = column.values[row];
    if (value != 0 && value != 1) fail_at("to_bool", column, row, value, " is neither 0 nor 1");
    return value == 1;
  }));
}

BoolTensor Column::missing() const { return isnan(Tensor::borrow(data_->values)); }

}  // namespace data
}  // namespace kindling
