#include <algorithm>
#include <cmath>
#include <iostream>
#include <limits>

#include "commands.hpp"
#include "elements.hpp"

using namespace kindling;

namespace {

using Row = std::vector<std::string>;

/// Of the finite elements, so that one NaN does not hide what the rest look like.
class Statistics {
 public:
  void add(Real element) {
    if (!std::isfinite(element)) {
      ++(std::isnan(element) ? nans_ : infinities_);
      return;
    }
    if (finite_++ == 0) first_ = element;
    min_ = std::min(min_, element);
    max_ = std::max(max_, element);
    sum_ += element - first_;
    squares_ += (element - first_) * (element - first_);
  }

  Row cells(DType dtype) const {
    Row row(4, "-");
    if (finite_ > 0) {
      const auto extreme = [&](Real x) {
        return kind_of(dtype) == Kind::floating ? brief_text(x) : exact_text(x, dtype);
      };
      const Real mean = sum_ / finite_;
      const Real variance = std::max<Real>(squares_ / finite_ - mean * mean, 0);
      row = {extreme(min_), extreme(max_), brief_text(first_ + mean), brief_text(std::sqrt(variance))};
    }
    row.insert(row.end(), {std::to_string(nans_), std::to_string(infinities_)});
    return row;
  }

 private:
  std::uint64_t finite_ = 0;
  std::uint64_t nans_ = 0;
  std::uint64_t infinities_ = 0;
  Real min_ = std::numeric_limits<Real>::max();
  Real max_ = std::numeric_limits<Real>::lowest();
  Real first_ = 0;  ///< The sums are of distances from this, which keeps the variance sound under a large mean.
  Real sum_ = 0;
  Real squares_ = 0;
};

Row describe(const std::string& name, const Value& tensor) {
  Statistics statistics;
  Blocks blocks(tensor);
  for (auto block = blocks.next(); !block.empty(); block = blocks.next()) {
    for (const Real element : block) statistics.add(element);
  }
  Row row = statistics.cells(tensor.dtype);
  row.insert(row.begin(), {escape_for_display(name), to_string(tensor.dtype), to_string(tensor.shape)});
  return row;
}

std::size_t characters_in(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// Aligns the first `text_columns` to the left, and the rest to the right.
void print_table(const std::vector<Row>& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters_in(row[i]));
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters_in(row[i]), ' ');
      std::cout << (i == 0 ? "" : "  ") << (i < text_columns ? row[i] + padding : padding + row[i]);
    }
    std::cout << '\n';
  }
}

}  // namespace

Status inspect(const Arguments& arguments) {
  const TensorDict dict = read_tensors(arguments.paths[0], arguments.reading);
  std::vector<Row> rows = {{"name", "dtype", "shape", "min", "max", "mean", "std", "NaN", "inf"}};
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
  for (const auto& [name, tensor] : dict) {
    rows.push_back(describe(name, tensor));
    elements += tensor.numel();
    bytes += tensor.bytes();
  }
  print_table(rows, 3);
  std::cout << '\n'
            << counted(dict.size(), "tensor") << ", " << counted(elements, "element") << ", " << counted(bytes, "byte")
            << '\n';
  for (const auto& [key, note] : dict.metadata) {
    std::cout << "metadata " << escape_for_display(key) << ": " << escape_for_display(note) << '\n';
  }
  return Status::success;
}
