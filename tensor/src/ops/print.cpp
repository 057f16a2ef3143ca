#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

#include "kindling/detail/building_blocks.hpp"

namespace kindling::detail {
namespace {

constexpr std::int64_t abbreviate_above = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 80;

/// One notation for all the floats: whole numbers, four decimals, or scientific if they are extreme or far apart.
std::vector<std::string> format_floats(const std::vector<Scalar>& elements) {
  double smallest = INFINITY;
  double largest = 0;
  bool whole = true;
  for (const Scalar& element : elements) {
    const double size = std::abs(element.as<double>());
    if (size == 0 || !std::isfinite(size)) continue;
    smallest = std::min(smallest, size);
    largest = std::max(largest, size);
    whole &= size == std::floor(size);
  }
  const bool scientific = largest >= 1e8 || (!whole && (smallest < 1e-4 || largest > 1e4 * smallest));
  const bool bare = whole && !scientific;

  std::vector<std::string> texts;
  for (const Scalar& element : elements) {
    const auto value = element.as<double>();
    char text[32];
    const auto notation = scientific ? std::chars_format::scientific : std::chars_format::fixed;
    char* end = std::to_chars(text, std::end(text), value, notation, bare ? 0 : 4).ptr;
    if (bare && std::isfinite(value)) *end++ = '.';
    texts.push_back(std::isnan(value) ? "nan" : std::string(text, end));
  }
  return texts;
}

std::vector<std::string> format_elements(const Value& x) {
  std::vector<std::byte> bytes(x.bytes());
  copy_to_host("print", x, bytes.data(), static_cast<std::size_t>(x.numel()), x.dtype);
  std::vector<Scalar> elements;
  for (std::size_t at = 0; at < bytes.size(); at += size_of(x.dtype)) elements.push_back(load(x.dtype, &bytes[at]));
  if (kind_of(x.dtype) == Kind::floating) return format_floats(elements);
  std::vector<std::string> texts(elements.size());
  std::ranges::transform(elements, texts.begin(), [](const Scalar& element) { return to_string(element); });
  return texts;
}

/// `x` with only the ends of each long axis from `axis` on. Every axis is cut before anything is copied.
Value corners(const Value& x, int axis) {
  if (axis == x.rank()) return x;
  if (x.shape[axis] <= 2 * edge_items) return corners(x, axis + 1);
  const auto end_at = [&](std::int64_t start) { return corners(narrow(x, axis, start, edge_items), axis + 1); };
  return cat({end_at(0), end_at(-edge_items)}, axis);
}

/// Lays the elements of a possibly abbreviated tensor out in nested brackets.
class Brackets {
 public:
  Brackets(std::string& text, const Shape& full, const Value& shown)
      : text_(text), margin_(text.size()), full_(full), shown_(shown.shape), elements_(format_elements(shown)) {
    for (const std::string& element : elements_) width_ = std::max(width_, element.size());
  }

  void write(int axis) {
    if (axis == shown_.size()) {
      const std::string& element = elements_[next_++];
      text_.append(width_ - element.size(), ' ').append(element);
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i > 0) separate(axis);
      if (i == edge_items && shown_[axis] < full_[axis]) {
        text_ += "...";
        separate(axis);
      }
      write(axis + 1);
    }
    text_ += ']';
  }

 private:
  void separate(int axis) {
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    const auto breaks = std::max(shown_.size() - 1 - axis, column + width_ + 3 > line_width ? 1 : 0);
    text_.append(",").append(breaks, '\n').append(breaks > 0 ? margin_ + axis + 1 : 1, ' ');
  }

  std::string& text_;
  std::size_t margin_;
  Shape full_;
  Shape shown_;
  std::vector<std::string> elements_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
};

}  // namespace

std::string format(const Value& x) {
  if (!x.defined()) return "tensor(undefined)";
  check_readable("print", x);
  const Value shown = x.numel() > abbreviate_above ? corners(detached(x), 0) : detached(x);
  std::string text = "tensor(";
  if (x.numel() == 0) {
    text += "[]";
  } else {
    Brackets(text, x.shape, shown).write(0);
  }
  if (x.numel() == 0 || shown.shape != x.shape) text += concat(", shape=", x.shape);
  return text + concat(", dtype=", x.dtype, ", device=", x.device(), x.edge ? ", tracked)" : ")");
}

std::ostream& print(std::ostream& out, const Value& x) { return out << format(x); }

}  // namespace kindling::detail
