#pragma once

#include <set>
#include <span>

#include "kindling/data/csv.hpp"
#include "src/data/csv_grid.hpp"

namespace kindling::detail::csv {

/// Rejects totals and notes at the end of a table, which would pass for samples, unless the options say where it ends.
/// No word in a column of `declared_text` is taken for the label of a total.
void reject_footer(std::span<const TextColumn> grid, const std::set<const TextColumn*>& declared_text,
                   const data::CsvOptions& options);

}  // namespace kindling::detail::csv
