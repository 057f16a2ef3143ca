#pragma once

#include <cstddef>
#include <string_view>

#include "kindling/data/csv.hpp"
#include "src/data/csv_records.hpp"

namespace kindling::detail::csv {

/// How a table lies in its file.
struct TableLayout {
  Lines lines;  ///< from the header on, or from the first row if there is none
  char separator = ',';
  bool has_header = true;
  std::size_t width = 0;  ///< the number of fields that most rows have
};

/// Works out from the first rows whatever the options leave open. Rejects a text in which that is ambiguous.
TableLayout find_layout(std::string_view text, const data::CsvOptions& options);

}  // namespace kindling::detail::csv
