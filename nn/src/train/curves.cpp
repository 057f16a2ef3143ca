// A history as an SVG picture, which has no scripts, fonts or links.

#include <algorithm>
#include <limits>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/text_file.hpp"
#include "kindling/train/history.hpp"
#include "src/train/numbers.hpp"

namespace kindling::train {
namespace {

using detail::concat;
using Curve = History::Curve;

constexpr int chart_width = 440;
constexpr int chart_height = 300;
constexpr int charts_in_a_row = 2;
// The edges of the plot, within its chart.
constexpr int left = 62;
constexpr int right = chart_width - 22;
constexpr int top = 62;
constexpr int bottom = chart_height - 46;

constexpr const char* colours[] = {"#0072b2", "#d55e00"};  // from Okabe and Ito's palette for colour-blind readers

/// A name as XML text, cut to about `room` characters. `History` has already escaped the control characters.
std::string escaped(std::string_view name, int room) {
  std::string text;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const std::string_view rest = name.substr(i);
    if ((name[i] & 0xC0) != 0x80 && room-- == 0) return text + "…";
    if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {  // the only others that XML forbids
      text += "\uFFFD";
      i += 2;
    } else {
      text += name[i] == '&' ? "&amp;" : name[i] == '<' ? "&lt;" : name[i] == '>' ? "&gt;" : rest.substr(0, 1);
    }
  }
  return text;
}

/// Whether a value has a place on an axis. The limit keeps the arithmetic below finite.
bool is_drawn(double value) { return std::abs(value) < 1e300; }

/// The numbers along one side of a plot.
class Axis {
 public:
  void include(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  /// Chooses about five round ticks. An axis of values grows to end on them; one of steps has whole ones.
  void settle(bool counts_steps) {
    if (low_ > high_) low_ = high_ = 0;
    if (high_ - low_ <= std::max(1e-6 * std::abs(high_), 1e-300)) {
      const double margin = std::max(counts_steps || std::abs(high_) < 1e-290 ? 1.0 : 0.0, std::abs(high_) / 10);
      low_ -= margin;
      high_ += margin;
    }
    const double least = std::max((high_ - low_) / 7, counts_steps ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(least)));
    spacing_ = power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    if (counts_steps) return;
    low_ = std::floor(low_ / spacing_) * spacing_;
    high_ = std::ceil(high_ / spacing_) * spacing_;
  }

  std::vector<double> ticks() const {
    std::vector<double> all;
    for (auto i = std::llround(std::ceil(low_ / spacing_ - 1e-6)); static_cast<double>(i) <= high_ / spacing_ + 1e-6;
         ++i)
      all.push_back(static_cast<double>(i) * spacing_);
    return all;
  }

  std::string label(double tick) const {
    if (spacing_ < 1e-5 || std::max(-low_, high_) >= 1e7) return written(tick, std::chars_format::general, 7);
    return fixed(tick, std::max(0, static_cast<int>(-std::floor(std::log10(spacing_) + 1e-9))));
  }

  /// The coordinate of `value`, on a side that runs between these two.
  std::string place(double value, int from, int to) const {
    return fixed(from + (value - low_) / (high_ - low_) * (to - from), 1);
  }

 private:
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -low_;
  double spacing_ = 1;
};

/// One curve, or one and its twin from validation.
class Chart {
 public:
  explicit Chart(std::vector<const Curve*> curves) : curves_(std::move(curves)) {
    for (const Curve* curve : curves_) {
      for (const std::int64_t step : curve->steps) x_.include(static_cast<double>(step));
      for (const double value : curve->values) {
        if (is_drawn(value)) y_.include(value);
      }
    }
    x_.settle(true);
    y_.settle(false);
  }

  std::string draw(const std::string& axis_name) const {
    std::string svg = concat("<text x='", left, "' y='28' font-size='15' font-weight='bold' fill='#222'>",
                             escaped(curves_[0]->name, 36), "</text>\n", grid(axis_name));
    for (std::size_t i = 0; i < curves_.size(); ++i) {
      const Curve& curve = *curves_[i];
      svg += concat("<g fill='", colours[i], "'><text x='", left + i * (right - left) / 2, "' y='48'>",
                    escaped(curve.name, 16), ' ', brief(curve.values.back()), "</text>\n", line(curve, colours[i]),
                    "</g>\n");
    }
    return svg;
  }

 private:
  std::string grid(const std::string& axis_name) const {
    std::string svg;
    for (const double tick : y_.ticks()) {
      const std::string y = y_.place(tick, bottom, top);
      svg += concat("<path d='M", left, ' ', y, 'H', right, "' stroke='#e4e4e4'/><text x='", left - 8, "' y='", y,
                    "' dy='4' text-anchor='end'>", y_.label(tick), "</text>\n");
    }
    for (const double tick : x_.ticks()) {
      const std::string x = x_.place(tick, left, right);
      svg += concat("<path d='M", x, ' ', bottom, "v4' stroke='#888'/><text x='", x, "' y='", bottom + 18,
                    "' text-anchor='middle'>", x_.label(tick), "</text>\n");
    }
    return concat(svg, "<path d='M", left, ' ', bottom, 'H', right, "' stroke='#888'/><text x='", (left + right) / 2,
                  "' y='", bottom + 36, "' text-anchor='middle'>", escaped(axis_name, 48), "</text>\n");
  }

  /// A NaN or an infinity leaves a gap. Points are marked where there are few, or where no line reaches them.
  std::string line(const Curve& curve, const char* colour) const {
    const std::size_t count = curve.values.size();
    std::string path;
    std::string marks;
    for (std::size_t i = 0; i < count; ++i) {
      if (!is_drawn(curve.values[i])) continue;
      const std::string x = x_.place(static_cast<double>(curve.steps[i]), left, right);
      const std::string y = y_.place(curve.values[i], bottom, top);
      const bool starts = i == 0 || !is_drawn(curve.values[i - 1]);
      const bool ends = i + 1 == count || !is_drawn(curve.values[i + 1]);
      path += concat(starts ? 'M' : 'L', x, ' ', y);
      if (count <= 40 || (starts && ends)) marks += concat("<circle cx='", x, "' cy='", y, "' r='2.5'/>");
    }
    return concat("<path d='", path, "' fill='none' stroke='", colour, "' stroke-width='2' stroke-linejoin='round'/>\n",
                  marks);
  }

  std::vector<const Curve*> curves_;
  Axis x_;
  Axis y_;
};

std::vector<Chart> charts_of(const std::vector<Curve>& curves) {
  const auto are_twins = [](const Curve& a, const Curve& b) {
    return !a.name.starts_with(validation_prefix) && b.name == validation_prefix + a.name;
  };
  std::vector<Chart> charts;
  for (const Curve& curve : curves) {
    if (std::ranges::any_of(curves, [&](const Curve& other) { return are_twins(other, curve); })) continue;
    std::vector<const Curve*> together = {&curve};
    for (const Curve& other : curves) {
      if (are_twins(curve, other)) together.push_back(&other);
    }
    charts.emplace_back(std::move(together));
  }
  return charts;
}

}  // namespace

void History::save_svg(const std::string& path) const {
  const std::vector<Chart> charts = charts_of(curves_);
  const int count = std::max(static_cast<int>(charts.size()), 1);
  const int width = std::min(count, charts_in_a_row) * chart_width;
  const int height = (count + charts_in_a_row - 1) / charts_in_a_row * chart_height;
  std::string svg =
      concat("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", height, "' viewBox='0 0 ", width,
             ' ', height, "' font-family='sans-serif' font-size='12' fill='#555'>\n",
             "<rect width='100%' height='100%' fill='white'/>\n");
  for (std::size_t i = 0; i < charts.size(); ++i) {
    svg += concat("<g transform='translate(", i % charts_in_a_row * chart_width, ' ',
                  i / charts_in_a_row * chart_height, ")'>\n", charts[i].draw(axis_), "</g>\n");
  }
  detail::write_text("save_svg", path, svg + "</svg>\n");
}

}  // namespace kindling::train
