#include "kindling/train/history.hpp"

#include <algorithm>
#include <map>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/text_file.hpp"
#include "src/train/numbers.hpp"

namespace kindling::train {
namespace {

using detail::concat;
using detail::fail;
using detail::printable;

/// A CSV field that stays text. A spreadsheet runs what starts like a formula even in quotes, but not after a `'`.
std::string csv_field(const std::string& name) {
  const std::size_t start = name.find_first_not_of(' ');
  const bool is_formula = start != std::string::npos && name.find_first_of("=+-@") == start;
  if (!is_formula && name.find_first_of(",;\" ") == std::string::npos) return name;
  return detail::csv_string(is_formula ? "'" + name : name);
}

/// Takes the text up to `end` off the front.
std::string_view take(std::string_view& text, char end) {
  const std::size_t length = text.find(end);
  if (length == std::string_view::npos) fail("History::parse", "the text breaks off at \"", printable(text), '"');
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(length + 1);
  return taken;
}

template <class Number>
Number take_number(std::string_view& text) {
  const std::string_view word = take(text, ' ');
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size())
    fail("History::parse", '"', printable(word), "\" is not a number");
  return number;
}

}  // namespace

History::History(std::string_view axis) : axis_(printable(axis)) {}

void History::add(std::int64_t step, const Readings& readings) {
  std::vector<std::string> names;
  for (const Reading& reading : readings) {
    const std::string name = printable(reading.name);
    if (std::ranges::count(names, name) > 0) fail("History::add", "two readings are named ", name);
    const auto curve = std::ranges::find(curves_, name, &Curve::name);
    if (curve != curves_.end() && curve->steps.back() >= step)
      fail("History::add", name, " has reached ", axis_, ' ', curve->steps.back(), ", so ", step, " cannot follow");
    names.push_back(name);
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    auto curve = std::ranges::find(curves_, names[i], &Curve::name);
    if (curve == curves_.end()) curve = curves_.insert(curve, {names[i]});
    curve->steps.push_back(step);
    curve->values.push_back(readings[i].value);
  }
}

const History::Curve& History::at(std::string_view name) const {
  const auto found = std::ranges::find(curves_, printable(name), &Curve::name);
  if (found != curves_.end()) return *found;
  const std::string names = detail::listed(curves_, [](const Curve& curve) { return curve.name; });
  fail("History::at", "there is no curve ", printable(name), " among {", names, '}');
}

void History::save_csv(const std::string& path) const {
  std::string text = csv_field(axis_);
  std::map<std::int64_t, std::vector<std::string>> rows;
  for (std::size_t column = 0; column < curves_.size(); ++column) {
    const auto& [name, steps, values] = curves_[column];
    text += ',' + csv_field(name);
    for (std::size_t i = 0; i < steps.size(); ++i)
      rows.try_emplace(steps[i], curves_.size()).first->second[column] = exact(values[i]);
  }
  for (const auto& [step, fields] : rows) {
    text += concat('\n', step);
    for (const std::string& field : fields) text += ',' + field;
  }
  detail::write_text("save_csv", path, text + '\n');
}

// The first line is the axis. Each of the others is one point: its step, its value and its curve's name.
std::string to_string(const History& history) {
  std::string text = history.axis() + '\n';
  for (const auto& [name, steps, values] : history.curves()) {
    for (std::size_t i = 0; i < steps.size(); ++i) text += concat(steps[i], ' ', exact(values[i]), ' ', name, '\n');
  }
  return text;
}

History History::parse(std::string_view text) {
  History history(take(text, '\n'));
  while (!text.empty()) {
    const auto step = take_number<std::int64_t>(text);
    const auto value = take_number<double>(text);
    history.add(step, {{std::string(take(text, '\n')), value}});
  }
  return history;
}

}  // namespace kindling::train
