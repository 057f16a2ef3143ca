#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kindling::detail {

/// The text in lower case with its accents joined, as far as Latin-1's letters go, and with no spaces, underscores or
/// full-width forms.
std::string loose_spelling(std::string_view text);

/// Finds columns by their names as people type them.
class NameIndex {
 public:
  explicit NameIndex(std::vector<std::string> names);

  /// The positions of the names that are exactly `name`, or else of those with its loose spelling.
  std::vector<std::size_t> matches(std::string_view name) const;
  /// Why `name` does not find exactly one column.
  std::string complaint(std::string_view name) const;

 private:
  std::vector<std::string> names_;
  std::multimap<std::string, std::size_t> by_spelling_;
};

}  // namespace kindling::detail
