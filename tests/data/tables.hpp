#pragma once

#include <string>
#include <string_view>

#include "kindling/data/csv.hpp"
#include "support/expect.hpp"

namespace kindling::test {

/// A whole table on one line: `number(1.5 NA) boolean{1 0} text[a|]`, where the second text is missing.
std::string describe(const data::Table& table);

/// Checks the description of the table in a file's bytes.
void expect_table(std::string_view bytes, std::string_view description, const data::CsvOptions& options = {},
                  Here here = {});

}  // namespace kindling::test
