#include <algorithm>
#include <cmath>
#include <iostream>

#include "commands.hpp"
#include "elements.hpp"

using namespace kindling;

namespace {

/// "[1, 2]" for the element at a row-major position.
std::string index_text(std::int64_t position, const Shape& shape) {
  Shape index = shape;
  for (int axis = shape.size() - 1; axis >= 0; position /= shape[axis--]) index[axis] = position % shape[axis];
  return to_string(index);
}

/// Prints a line for each difference between two files.
class Comparison {
 public:
  explicit Comparison(const Arguments& arguments) : arguments_(arguments) {}

  void compare(const TensorDict& a, const TensorDict& b) {
    for (const auto& [name, tensor] : a) {
      b.contains(name) ? compare(name, tensor, b.at(name)) : report(name, only_in(0));
    }
    for (const auto& [name, tensor] : b) {
      if (!a.contains(name)) report(name, only_in(1));
    }
    for (const auto& [key, note] : a.metadata) {
      const auto other = b.metadata.find(key);
      if (other == b.metadata.end()) {
        report("metadata " + key, only_in(0));
      } else if (note != other->second) {
        report("metadata " + key,
               '"' + escape_for_display(note) + "\" and \"" + escape_for_display(other->second) + '"');
      }
    }
    for (const auto& [key, note] : b.metadata) {
      if (!a.metadata.contains(key)) report("metadata " + key, only_in(1));
    }
  }

  Status status() const { return status_; }

 private:
  void compare(const std::string& name, const Value& a, const Value& b) {
    if (a.dtype != b.dtype) report(name, "dtypes " + to_string(a.dtype) + " and " + to_string(b.dtype));
    if (a.shape != b.shape) return report(name, "shapes " + to_string(a.shape) + " and " + to_string(b.shape));

    std::int64_t position = 0;
    std::int64_t count = 0;
    Real largest = 0;
    std::string first;
    Blocks a_blocks(a);
    Blocks b_blocks(b);
    while (position < a.numel()) {
      const std::vector<Real> x = a_blocks.next();
      const std::vector<Real> y = b_blocks.next();
      for (std::size_t i = 0; i < x.size(); ++i, ++position) {
        if (agree(x[i], y[i])) continue;
        if (count++ == 0) {
          first =
              index_text(position, a.shape) + ": " + exact_text(x[i], a.dtype) + " and " + exact_text(y[i], b.dtype);
        }
        if (const Real gap = std::abs(x[i] - y[i]); gap > largest || std::isnan(gap)) largest = gap;
      }
    }
    if (count == 0) return;
    report(name, "differs in " + std::to_string(count) + " of " + counted(a.numel(), "element") + ", by up to " +
                     brief_text(largest) + "; first at " + first);
  }

  bool agree(Real a, Real b) const {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
    const bool exact = (!arguments_.rtol && !arguments_.atol) || std::isinf(a) || std::isinf(b);
    if (exact) return a == b && std::signbit(a) == std::signbit(b);
    return std::abs(a - b) <= arguments_.atol.value_or(0) + arguments_.rtol.value_or(0) * std::abs(b);
  }

  std::string only_in(int file) const { return "only in " + escape_for_display(arguments_.paths[file]); }

  void report(const std::string& name, const std::string& difference) {
    std::cout << escape_for_display(name) << ": " << difference << '\n';
    status_ = Status::different;
  }

  const Arguments& arguments_;
  Status status_ = Status::success;
};

}  // namespace

Status diff(const Arguments& arguments) {
  const TensorDict a = read_tensors(arguments.paths[0], arguments.reading);
  const TensorDict b = read_tensors(arguments.paths[1], arguments.reading);
  Comparison comparison(arguments);
  comparison.compare(a, b);
  return comparison.status();
}
