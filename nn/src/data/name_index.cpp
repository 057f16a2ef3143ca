#include "src/data/name_index.hpp"

#include <utility>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail {
namespace {

/// Removes one byte, or a whole full-width character, for which it gives the ASCII one.
char take_narrowed(std::string_view& text) {
  const std::string_view three = text.substr(0, 3);
  const bool is_wide = three.size() == 3 && three >= "\uFF01" && three <= "\uFF5E";
  text.remove_prefix(is_wide ? 3 : 1);
  return is_wide ? static_cast<char>(((three[1] & 1) << 6 | (three[2] & 0x3F)) + ' ') : three[0];
}

}  // namespace

std::string loose_spelling(std::string_view text) {
  std::string spelling;
  while (!text.empty()) {
    const char byte = take_narrowed(text);
    const bool is_accented_capital = spelling.ends_with('\xC3') && (byte & 0xFF) <= 0x9E && byte != '\x97';
    if (is_accented_capital || (byte >= 'A' && byte <= 'Z')) {
      spelling += static_cast<char>(byte | 0x20);
    } else if (byte == '\xA0' && spelling.ends_with('\xC2')) {  // a no-break space
      spelling.pop_back();
    } else if (std::string_view(" \t\r\n_").find(byte) == std::string_view::npos) {
      spelling += byte;
    }
  }
  return spelling;
}

NameIndex::NameIndex(std::vector<std::string> names) : names_(std::move(names)) {
  for (std::size_t i = 0; i < names_.size(); ++i) by_spelling_.emplace(loose_spelling(names_[i]), i);
}

std::vector<std::size_t> NameIndex::matches(std::string_view name) const {
  std::vector<std::size_t> exact;
  std::vector<std::size_t> loose;
  for (auto [entry, end] = by_spelling_.equal_range(loose_spelling(name)); entry != end; ++entry) {
    (names_[entry->second] == name ? exact : loose).push_back(entry->second);
  }
  return exact.empty() ? loose : exact;
}

std::string NameIndex::complaint(std::string_view name) const {
  if (const auto found = matches(name); found.size() > 1) {
    return concat('"', printable(name), "\" could be column ", found[0] + 1, " (", printable(names_[found[0]]),
                  ") or column ", found[1] + 1, " (", printable(names_[found[1]]), ')');
  }
  return concat("there is no column \"", printable(name), "\" among ", printable(listed(names_)));
}

}  // namespace kindling::detail
