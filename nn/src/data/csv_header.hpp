#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kindling/data/csv.hpp"
#include "src/data/csv_records.hpp"

namespace kindling::detail::csv {

using Records = std::span<const Record>;

/// What a record is. A header is only likely if no column has a type that could show it.
enum class Role : std::uint8_t { data, unclear, likely_header, header };

struct Verdict {
  Role role = Role::unclear;
  std::size_t doubtful_cell = 0;
};

/// Compares the first record with the columns below it: by their types, or if they are all text by their categories.
Verdict judge_first(Records records, const data::CsvOptions& options);

}  // namespace kindling::detail::csv
