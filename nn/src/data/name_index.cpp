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

/// Makes one of Latin-1's letters out of a final small letter and combining accent, as macOS often writes them.
void join_accent(std::string& text) {
  constexpr std::string_view joined = "àáâãäåçèéêëìíîïñòóôõöùúûüýÿ";
  constexpr std::string_view apart =
      "a\u0300a\u0301a\u0302a\u0303a\u0308a\u030Ac\u0327e\u0300e\u0301e\u0302e\u0308i\u0300i\u0301i\u0302i\u0308"
      "n\u0303o\u0300o\u0301o\u0302o\u0303o\u0308u\u0300u\u0301u\u0302u\u0308y\u0301y\u0308";
  if (text.size() < 3 || text[text.size() - 2] != '\xCC') return;
  const std::size_t found = apart.find(std::string_view(text).substr(text.size() - 3));
  if (found != std::string_view::npos) text.replace(text.size() - 3, 3, joined.substr(found / 3 * 2, 2));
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
      join_accent(spelling);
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
