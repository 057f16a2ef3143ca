#include "src/data/csv_footer.hpp"

#include <algorithm>
#include <cmath>

#include "src/data/csv_values.hpp"
#include "src/data/name_index.hpp"

namespace kindling::detail::csv {
namespace {

using data::ColumnType;
using Grid = std::span<const TextColumn>;

/// How far from the end a total is looked for, since other figures and notes may follow it.
constexpr std::size_t footer_rows = 10;

bool is_unique(const TextColumn& column, std::size_t row) {
  return std::count(column.cells.begin(), column.cells.end(), column.cells[row]) == 1;
}

/// `Total`, `TOTAL:` and `Total (all regions)`, but not `Total Recall`.
bool is_summary_word(std::string_view cell) {
  const std::set<std::string_view> words = {"total", "totals", "grandtotal", "sum", "average", "mean"};
  return words.contains(loose_spelling(cell.substr(0, cell.find_first_of(":(,"))));
}

/// Whether the cell is the sum of those above it. With fewer than three, or a larger one, that could well be chance.
bool is_sum(const TextColumn& column, std::size_t row, char decimal, const data::CsvOptions& options) {
  const std::optional<ParsedNumber> total = parse_number(column.cells[row], decimal);
  if (!total || !std::isfinite(total->value)) return false;
  const double size = std::abs(total->value);
  double sum = 0;
  std::size_t terms = 0;
  for (std::size_t above = row; above-- > 0;) {
    const std::optional<ParsedNumber> term = parse_number(column.cells[above], decimal);
    if (!term || term->value == 0 || is_missing(column.cells[above], options)) continue;
    sum += term->value;
    ++terms;
    if (std::abs(term->value) >= size || std::abs(sum) > 100 * size) return false;  // spares most columns a full pass
  }
  return terms >= 3 && std::abs(sum - total->value) <= size * 1e-9;
}

/// Half of a row's numbers are enough, since a row of totals may hold averages too.
bool has_sums(Grid grid, std::size_t row, const data::CsvOptions& options) {
  std::size_t numbers = 0;
  std::size_t sums = 0;
  for (const TextColumn& column : grid) {
    if (type_of(column.cells[row]) != ColumnType::number) continue;
    ++numbers;
    if (is_sum(column, row, '.', options) || is_sum(column, row, ',', options)) ++sums;
  }
  return sums > 0 && 2 * sums >= numbers;
}

/// Whether the row has only text, and leaves at least half of the columns empty.
bool is_sparse_text(Grid grid, std::size_t row) {
  std::size_t filled = 0;
  for (const TextColumn& column : grid) {
    if (column.cells[row].empty()) continue;
    if (type_of(column.cells[row]) != ColumnType::text) return false;
    ++filled;
  }
  return 2 * filled <= grid.size();
}

/// One word right below the table is more likely the name of a sample without values.
bool reads_as_note(const TextColumn& label, std::size_t row) {
  const bool is_set_apart = label.line(row) > label.line(row - 1) + 1;
  return (is_set_apart || label.cells[row].find_first_of(" :") != std::string_view::npos) && is_unique(label, row);
}

std::int64_t line_ends_within(Grid grid, std::size_t row) {
  std::int64_t count = 0;
  for (const TextColumn& column : grid) count += count_line_ends(column.cells[row]);
  return count;
}

}  // namespace

void reject_footer(Grid grid, const std::set<const TextColumn*>& declared_text, const data::CsvOptions& options) {
  if (options.last_line) return;
  const std::size_t rows = grid[0].cells.size();
  std::size_t first_sparse = rows;
  while (first_sparse > 1 && is_sparse_text(grid, first_sparse - 1)) --first_sparse;

  const std::size_t end = std::min(rows, first_sparse + footer_rows);
  for (std::size_t row = std::max(first_sparse, footer_rows + 1) - footer_rows; row < end; ++row) {
    const auto label = std::find_if(grid.begin(), grid.end(), [&](auto& column) { return !column.cells[row].empty(); });
    if (label == grid.end()) continue;
    const auto refuse = [&](std::string_view suspicion) {
      label->reject_cell(
          row, suspicion, "; end the table above it with {.last_line = ", label->line(row) - 1,
          "}, or keep every row with {.last_line = ", label->line(rows - 1) + line_ends_within(grid, rows - 1), '}');
    };
    const bool is_labelled = row >= 2 && is_summary_word(label->cells[row]) && !declared_text.contains(&*label);
    if ((is_labelled && is_unique(*label, row)) || has_sums(grid, row, options)) {
      refuse("could start a row that sums up the others");
    }
    if (row >= first_sparse && reads_as_note(*label, row)) refuse("could be a note below the table");
  }
}

}  // namespace kindling::detail::csv
