#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kindling/data/schema.hpp"
#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

struct ColumnData;
class NameIndex;

}  // namespace detail

namespace data {

/// What to do about missing values, in a kind of tensor that has no NaN.
template <class T>
struct FillOptions {
  std::optional<T> missing = std::nullopt;  ///< takes their place; without it they are an error
};

/// One column of a `Table`. Its tensors have the shape [rows] and are on the CPU. A cell that cannot be converted is an
/// error that names its file, line and column.
class Column {
 public:
  explicit Column(std::shared_ptr<const detail::ColumnData> data) : data_(std::move(data)) {}

  const std::string& name() const;
  ColumnType type() const;
  /// The distinct values of a text column, sorted unless a schema gave them.
  std::vector<std::string> categories() const;

  /// Numbers, or bools as 0 and 1, with NaN where they are missing. Throws on text, and on a number too large for
  /// `dtype`.
  Tensor to_float(DType dtype = DType::f32) const;
  /// Whole numbers, bools as 0 and 1, or text as positions in `categories()`, all as i64.
  IntTensor to_int(const FillOptions<std::int64_t>& options = {}) const;
  /// Bools, or the numbers 0 and 1.
  BoolTensor to_bool(const FillOptions<bool>& options = {}) const;
  /// True for each cell that has no value.
  BoolTensor missing() const;

 private:
  friend class Table;

  std::shared_ptr<const detail::ColumnData> data_;
};

/// Named columns of one length, as `read_csv` gives them. A table is immutable, and cheap to copy. A name finds its
/// column whatever its letter case, spaces and underscores; one that finds none is an error that lists them all.
class Table {
 public:
  /// Throws if there are no columns, if their lengths differ, or if two have one name.
  explicit Table(std::vector<Column> columns);

  std::int64_t row_count() const;
  std::int64_t column_count() const { return std::ssize(columns_); }
  std::vector<std::string> names() const;
  Schema schema() const;

  bool contains(std::string_view name) const;
  Column operator[](std::string_view name) const;
  /// A negative position counts from the end.
  Column operator[](std::int64_t position) const;
  auto begin() const { return columns_.begin(); }
  auto end() const { return columns_.end(); }

  /// These columns, in this order.
  [[nodiscard]] Table select(const std::vector<std::string>& names) const;
  /// All columns but these.
  [[nodiscard]] Table drop(const std::vector<std::string>& names) const;
  /// The rows at the positions in the vector `rows`. Categories keep their codes.
  [[nodiscard]] Table take(const IntTensor& rows) const;
  /// The rows that have a value in each of these columns, or by default in all.
  [[nodiscard]] Table drop_missing(const std::vector<std::string>& names = {}) const;
  /// Puts in the place of each text column one boolean column for each category, named as in `island=Dream`.
  [[nodiscard]] Table one_hot() const;

  /// The columns' tensors side by side, as [rows, columns].
  Tensor to_float(DType dtype = DType::f32) const;
  IntTensor to_int(const FillOptions<std::int64_t>& options = {}) const;
  BoolTensor to_bool(const FillOptions<bool>& options = {}) const;
  BoolTensor missing() const;

 private:
  std::size_t position_of(std::string_view name) const;

  std::vector<Column> columns_;
  std::shared_ptr<const detail::NameIndex> index_;
};

}  // namespace data
}  // namespace kindling
