#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kindling::train {

/// One number under its name, such as an epoch's loss.
struct Reading {
  std::string name;
  double value = 0;
};

using Readings = std::vector<Reading>;

/// In front of a name, marks a reading as taken on validation data.
inline constexpr const char* validation_prefix = "val_";

/// Named numbers over the course of a run. A name is kept as `escape_for_display` gives it.
class History {
 public:
  struct Curve {
    std::string name;
    std::vector<std::int64_t> steps = {};
    std::vector<double> values = {};
  };

  /// `axis` says what the steps count.
  explicit History(std::string_view axis = "step");
  /// Reads what `to_string` gave, which lets a checkpoint hold a history. Throws on other text.
  static History parse(std::string_view text);

  /// Adds a point to each of these curves. Throws, and adds none, if one of them has already reached `step`.
  void add(std::int64_t step, const Readings& readings);

  /// Throws, and lists the names, if there is no such curve.
  const Curve& at(std::string_view name) const;
  /// In the order of their first points.
  const std::vector<Curve>& curves() const { return curves_; }
  const std::string& axis() const { return axis_; }

  /// Replaces a file with a row for each step and a column for each curve.
  void save_csv(const std::string& path) const;
  /// Replaces a file with a picture that has a chart for each curve; `val_x` shares that of `x`.
  void save_svg(const std::string& path) const;

 private:
  std::string axis_;
  std::vector<Curve> curves_;
};

std::string to_string(const History& history);

}  // namespace kindling::train
