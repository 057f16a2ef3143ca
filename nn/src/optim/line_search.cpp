// The search first lengthens the step until an acceptable point lies between two probes, and then narrows that
// interval. Its constants and safeguards have PyTorch's values, so that the two visit the same points.

#include "src/optim/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace kindling::optim {
namespace {

/// Where, from `low` to `high`, the cubic that fits two probes is least; halfway if it has no minimum.
double cubic_minimum(const Probe& a, const Probe& b, double low, double high) {
  if (a.distance > b.distance) return cubic_minimum(b, a, low, high);
  const double width = b.distance - a.distance;
  const double bend = a.slope + b.slope - (3 * (b.loss - a.loss) / width);
  const double root = std::sqrt((bend * bend) - (a.slope * b.slope));
  const double minimum = b.distance - (width * ((b.slope + root - bend) / (b.slope - a.slope + (2 * root))));
  return std::isnan(minimum) ? (low + high) / 2 : std::clamp(minimum, low, high);
}

class WolfeSearch {
 public:
  WolfeSearch(const std::function<Probe(double)>& probe, const Probe& start, const SearchLimits& limits)
      : probe_(probe), start_(start), limits_(limits) {}

  Probe lengthen(double first_guess) {
    Probe behind = start_;
    Probe ahead = probe_(first_guess);
    while (retries_ < limits_.retries) {
      if (!falls_enough(ahead) || (retries_ > 1 && ahead.loss >= behind.loss)) return narrow(behind, ahead);
      if (is_flat_enough(ahead)) return ahead;
      if (ahead.slope >= 0) return narrow(behind, ahead);
      const double nearest = ahead.distance + (0.01 * (ahead.distance - behind.distance));
      const double guess = cubic_minimum(behind, ahead, nearest, 10 * ahead.distance);
      behind = std::exchange(ahead, retry(guess));
    }
    return ahead.loss < start_.loss ? ahead : start_;
  }

 private:
  Probe narrow(Probe best, Probe other) {
    bool hugged_an_end = false;
    while (true) {
      if (other.loss < best.loss) std::swap(best, other);
      const auto [low, high] = std::minmax({best.distance, other.distance});
      if (retries_ >= limits_.retries || high - low < limits_.resolution) return best;

      // A guess next to an end hardly narrows the interval, so it may not happen twice in a row.
      const double margin = 0.1 * (high - low);
      double guess = cubic_minimum(best, other, low, high);
      const double clearance = std::min(guess - low, high - guess);
      hugged_an_end = clearance < margin && clearance > 0 && !hugged_an_end;
      if (!hugged_an_end) guess = std::clamp(guess, low + margin, high - margin);

      Probe inside = retry(guess);
      if (!falls_enough(inside) || inside.loss >= best.loss) {
        other = std::move(inside);
        continue;
      }
      if (is_flat_enough(inside)) return inside;
      if (inside.slope * (other.distance - best.distance) >= 0) other = best;
      best = std::move(inside);
    }
  }

  Probe retry(double distance) {
    ++retries_;
    return probe_(distance);
  }

  /// False for a NaN, so the search backs away from where the loss is undefined.
  bool falls_enough(const Probe& at) const { return at.loss <= start_.loss + (1e-4 * at.distance * start_.slope); }
  bool is_flat_enough(const Probe& at) const { return std::abs(at.slope) <= -0.9 * start_.slope; }

  const std::function<Probe(double)>& probe_;
  const Probe& start_;
  SearchLimits limits_;
  std::int64_t retries_ = 0;
};

}  // namespace

Probe strong_wolfe(const std::function<Probe(double)>& probe, const Probe& start, double first_guess,
                   const SearchLimits& limits) {
  return WolfeSearch(probe, start, limits).lengthen(first_guess);
}

}  // namespace kindling::optim
