// Rows for reductions, scans and sorting.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/table.hpp"

namespace kindling::test {
namespace {

/// A way to reduce, and the shapes to try it on.
struct Over {
  std::string name;
  Axes axes;
  bool keepdim;
  std::string shapes;
  std::string empty_lanes;  ///< shapes that leave nothing to reduce
  std::string long_lanes;   ///< shapes that cross tiles, threads and blocks
};

std::vector<Over> one_axis() {
  return {
      {" over the first axis", {0}, false, "[4,3] | [5] | [1,3] | [2,0]", " | [0,3]", " | [70,37] | [1100,67]"},
      {" over the last axis", {-1}, true, "[3,4] | [3,1] | [0,2]", " | [3,0]", " | [37,70] | [2,1500] | [3,30011]"},
      {" over a middle axis", {1}, false, "[2,4,3]", "", " | [3,40,17]"},
  };
}

std::vector<Over> any_axes() {
  std::vector<Over> all = one_axis();
  all.push_back({" over all axes", {}, false, "[3,4] | []", " | [2,0]", " | [1061] | [301,401]"});
  all.push_back({" over two axes", {2, 0}, true, "[2,3,2,2] | [2,0,3]", " | [0,2,3]", " | [9,7,33]"});
  return all;
}

DType total_dtype(DType dtype) {
  if (kind_of(dtype) == Kind::floating) return dtype;
  return is_unsigned(dtype) ? u64 : i64;
}

using Operation = Real (*)(Real, Real, DType);

Lane running(Lane lane, Operation operation, DType dtype) {
  for (std::size_t i = 1; i < lane.size(); ++i) lane[i] = operation(lane[i - 1], lane[i], dtype);
  return lane;
}

Reference total(const Over& over, Operation operation, Real identity) {
  return [=](const Host& x) {
    const DType dtype = total_dtype(x.dtype);
    return fold(x, over.axes, over.keepdim, dtype,
                [&](const Lane& lane) { return lane.empty() ? identity : running(lane, operation, dtype).back(); });
  };
}

/// `f` of each lane, in `dtype` or else the input's.
Reference each_lane(const Over& over, const std::function<Real(const Lane&)>& f, std::optional<DType> dtype = {}) {
  return [=](const Host& x) { return fold(x, over.axes, over.keepdim, dtype.value_or(x.dtype), f); };
}

Real sum_of(const Lane& lane, const std::function<Real(Real)>& term) {
  Real sum = 0;
  for (const Real x : lane) sum += term(x);
  return sum;
}

Real mean_of(const Lane& lane) { return std::accumulate(lane.begin(), lane.end(), 0.0L) / lane.size(); }

Real variance_of(const Lane& lane, Real correction) {
  const Real mean = mean_of(lane);
  return sum_of(lane, [&](Real x) { return (x - mean) * (x - mean); }) / std::max(lane.size() - correction, 0.0L);
}

Real count_of(const Lane& lane) { return std::ssize(lane) - std::count(lane.begin(), lane.end(), 0); }

/// Where a NaN first occurs, or else the largest value times `direction`.
std::size_t extreme_of(const Lane& lane, int direction) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < lane.size() && !std::isnan(lane[best]); ++i) {
    if (std::isnan(lane[i]) || lane[i] * direction > lane[best] * direction) best = i;
  }
  return best;
}

std::vector<std::size_t> order_of(const Lane& lane, bool descending) {
  std::vector<std::size_t> order(lane.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    const bool ascends = precedes(lane[a], lane[b]);
    return ascends || precedes(lane[b], lane[a]) ? ascends != descending : a < b;
  });
  return order;
}

/// The first `count` values along an axis in order, and where they came from.
Hosts sorted(const Host& x, int axis, bool descending, std::optional<std::int64_t> count = {}) {
  const std::int64_t length = x.shape.empty() ? 1 : count.value_or(x.shape[axis]);
  const auto pick = [&](bool positions) {
    return map_lanes(x, axis, length, positions ? i64 : x.dtype, [&](const Lane& lane) {
      Lane picked;
      for (const std::size_t i : order_of(lane, descending)) picked.push_back(positions ? i : lane[i]);
      return picked;
    });
  };
  return {pick(false), pick(true)};
}

Real median_of(const Lane& lane) {
  const std::vector<std::size_t> order = order_of(lane, false);
  return std::isnan(lane[order.back()]) ? not_a_number : lane[order[(lane.size() - 1) / 2]];
}

// clang-format off
void add_totals(Table& t, const Over& over) {
  const Axes axes = over.axes;
  const bool keep = over.keepdim;
  const std::string brief = over.shapes + over.empty_lanes;
  const std::string all_shapes = brief + over.long_lanes;
  t.add("sum" + over.name, [=](AnyTensor auto x) { return sum(x, axes, keep); }, total(over, plus, 0),
        {.shapes = all_shapes, .accuracy = summation});
  t.add("mean" + over.name, [=](Tensor x) { return mean(x, axes, keep); }, each_lane(over, mean_of),
        {.shapes = all_shapes, .accuracy = summation});
  t.add("prod" + over.name, [=](AnyTensor auto x) { return prod(x, axes, keep); }, total(over, times, 1),
        {.shapes = brief, .accuracy = {.ulps = 12}});  // up to an ulp for each factor
  t.add("amax" + over.name, [=](AnyTensor auto x) { return amax(x, axes, keep); },
        each_lane(over, [](const Lane& lane) { return lane[extreme_of(lane, 1)]; }),
        {.shapes = over.shapes + over.long_lanes, .accuracy = {}});
  t.add("amin" + over.name, [=](AnyTensor auto x) { return amin(x, axes, keep); },
        each_lane(over, [](const Lane& lane) { return lane[extreme_of(lane, -1)]; }),
        {.shapes = over.shapes, .accuracy = {}});
}

void add_counts(Table& t, const Over& over) {
  const Axes axes = over.axes;
  const bool keep = over.keepdim;
  const Spec spec{.shapes = over.shapes + over.empty_lanes, .domains = {{-1, 1}}};
  t.add("any" + over.name, [=](AnyTensor auto x) { return any(x, axes, keep); },
        each_lane(over, [](const Lane& lane) { return count_of(lane) > 0; }, DType::boolean), spec);
  t.add("all" + over.name, [=](AnyTensor auto x) { return all(x, axes, keep); },
        each_lane(over, [](const Lane& lane) { return count_of(lane) == lane.size(); }, DType::boolean), spec);
  t.add("count_nonzero" + over.name, [=](AnyTensor auto x) { return count_nonzero(x, axes, keep); },
        each_lane(over, count_of, i64), spec);
}

void add_statistics(Table& t, const Over& over) {
  const Axes axes = over.axes;
  const bool keep = over.keepdim;
  const Accuracy of_unit_terms{.ulps = 8, .scale = 1};
  const Spec spec{.shapes = over.shapes + over.empty_lanes + " | [5,7,33]", .accuracy = of_unit_terms};
  // The deviation of one element is 0, where it has a kink.
  const Spec spread{.shapes = "[2,3,4] | [5,7,33]", .accuracy = of_unit_terms};
  t.add("var" + over.name, [=](Tensor x) { return var(x, axes, {.correction = 0, .keepdim = keep}); },
        each_lane(over, [](const Lane& lane) { return variance_of(lane, 0); }), spec);
  t.add("stddev" + over.name, [=](Tensor x) { return stddev(x, axes, {.keepdim = keep}); },
        each_lane(over, [](const Lane& lane) { return std::sqrt(variance_of(lane, 1)); }), spread);
  t.add("norm" + over.name, [=](Tensor x) { return norm(x, 2, axes, keep); },
        each_lane(over, [](const Lane& lane) { return std::sqrt(sum_of(lane, [](Real x) { return x * x; })); }), spec);
  t.add("logsumexp" + over.name, [=](Tensor x) { return logsumexp(x, axes, keep); },
        each_lane(over, [](const Lane& lane) { return std::log(sum_of(lane, [](Real x) { return std::exp(x); })); }),
        spec);
}

void add_norms(Table& t) {
  for (const double p : {0.0, 1.0, 3.0, 0.5, inf, -inf}) {
    const auto norm_of = [p](Lane lane) {
      for (Real& x : lane) x = std::abs(x);
      if (p == 0) return count_of(lane);
      if (std::isinf(p)) return lane[extreme_of(lane, p > 0 ? 1 : -1)];
      return std::pow(sum_of(lane, [p](Real x) { return std::pow(x, p); }), 1.0L / p);
    };
    t.add("norm of order " + std::to_string(p), [p](Tensor x) { return norm(x, p, -1, true); },
          each_lane(one_axis()[1], norm_of),
          {.shapes = "[3,4] | [0,2] | [2,70]", .accuracy = {.ulps = 16}, .differentiable = p != 0});
  }
}

void add_extremes(Table& t, const Over& over) {
  const std::int64_t axis = over.axes[0];
  const bool keep = over.keepdim;
  const auto where_is = [&](int direction) {
    return each_lane(over, [=](const Lane& lane) { return extreme_of(lane, direction); }, i64);
  };
  const auto both = [&](int direction) -> Reference {
    const Reference value = each_lane(over, [=](const Lane& lane) { return lane[extreme_of(lane, direction)]; });
    return [value, position = where_is(direction)](const Host& x) { return Hosts{value({x})[0], position({x})[0]}; };
  };
  const Spec brief{.shapes = over.shapes, .accuracy = {}};
  t.add("argmax" + over.name, [=](AnyTensor auto x) { return argmax(x, axis, keep); }, where_is(1),
        {.shapes = over.shapes + over.long_lanes});
  t.add("argmin" + over.name, [=](AnyTensor auto x) { return argmin(x, axis, keep); }, where_is(-1), brief);
  t.add("max" + over.name, [=](AnyTensor auto x) { return max(x, axis, keep); }, both(1), brief);
  t.add("min" + over.name, [=](AnyTensor auto x) { return min(x, axis, keep); }, both(-1), brief);
  // Which of several equal elements is the median is not defined, so the position is checked by what it holds.
  t.add("median" + over.name,
        [=](Numeric auto x) {
          const auto found = median(x, axis, keep);
          const auto held = gather(x, axis, keep ? found.indices : found.indices.unsqueeze(axis));
          return std::vector{found.values, held.reshape(found.values.shape())};
        },
        [value = each_lane(over, median_of)](const Host& x) { return Hosts(2, value({x})[0]); }, brief);
}

void add_flat_extremes(Table& t) {
  const Over flat = any_axes()[3];
  const Spec spec{.shapes = "[3,4] | [] | [1061]", .accuracy = {}};
  t.add("argmax", [](AnyTensor auto x) { return argmax(x); },
        each_lane(flat, [](const Lane& lane) { return extreme_of(lane, 1); }, i64), spec);
  t.add("argmin", [](AnyTensor auto x) { return argmin(x); },
        each_lane(flat, [](const Lane& lane) { return extreme_of(lane, -1); }, i64),
        {.shapes = flat.shapes + flat.long_lanes});
  t.add("max", [](AnyTensor auto x) { return max(x); },
        each_lane(flat, [](const Lane& lane) { return lane[extreme_of(lane, 1)]; }), spec);
  t.add("min", [](AnyTensor auto x) { return min(x); },
        each_lane(flat, [](const Lane& lane) { return lane[extreme_of(lane, -1)]; }), spec);
  t.add("median", [](Numeric auto x) { return median(x); }, each_lane(flat, median_of), spec);
}

void add_scans_and_sorts(Table& t, const Over& over) {
  const int axis = static_cast<int>(over.axes[0]);
  const bool descending = axis == 0;
  const std::string brief = over.shapes + over.empty_lanes + (axis == 1 ? "" : " | []");
  const auto scan = [axis](Operation operation) -> Reference {
    return [=](const Host& x) {
      const DType dtype = total_dtype(x.dtype);
      return map_lanes(x, axis, x.shape.empty() ? 1 : x.shape[axis], dtype,
                       [&](const Lane& lane) { return running(lane, operation, dtype); });
    };
  };
  t.add("cumsum" + over.name, [=](AnyTensor auto x) { return cumsum(x, axis); }, scan(plus),
        {.shapes = brief + over.long_lanes, .accuracy = summation});
  t.add("cumprod" + over.name, [=](AnyTensor auto x) { return cumprod(x, axis); }, scan(times),
        {.shapes = brief, .accuracy = {.ulps = 4}});
  t.add("sort" + over.name, [=](AnyTensor auto x) { return sort(x, axis, descending); },
        [=](const Host& x) { return sorted(x, axis, descending); }, {.shapes = brief + over.long_lanes});
  t.add("argsort" + over.name, [=](AnyTensor auto x) { return argsort(x, axis, !descending); },
        [=](const Host& x) { return sorted(x, axis, !descending)[1]; }, {.shapes = brief});
  t.add("topk" + over.name, [=](AnyTensor auto x) { return topk(x, 2, axis, !descending); },
        [=](const Host& x) { return sorted(x, axis, !descending, 2); }, {.shapes = "[3,4,3] | [2,2] | [37,37]"});
}
// clang-format on

void add_searches(Table& t) {
  for (const bool right : {false, true}) {
    const auto reference = [right](const Host& sorted, const Host& values) {
      return generate(values.shape, i64, [&](const Shape& at) {
        Shape place = sorted.shape.size() == 1 ? Shape{0} : at;
        int count = 0;
        for (place[-1] = 0; place[-1] < sorted.shape[-1]; ++place[-1]) {
          count += (right ? !precedes(values[at], sorted[place]) : precedes(sorted[place], values[at])) ? 1 : 0;
        }
        return count;
      });
    };
    t.add(
        right ? "searchsorted right" : "searchsorted",
        [right](Numeric auto sorted, decltype(sorted) values) { return searchsorted(sorted, values, right); },
        reference,
        {.shapes = "[3,6] [3,4] | [7] [2,3] | [7] [] | [0] [3] | [4] [0] | [30] [300]", .domains = {{.sorted = true}}});
  }
}

}  // namespace

void add_reduction_rows(Table& table) {
  for (const Over& over : any_axes()) {
    add_totals(table, over);
    if (over.axes.size() == 1 && !over.keepdim) continue;  // The rest are built on those.
    add_counts(table, over);
    add_statistics(table, over);
  }
  for (const Over& over : one_axis()) {
    add_extremes(table, over);
    add_scans_and_sorts(table, over);
  }
  add_norms(table);
  add_flat_extremes(table);
  add_searches(table);
}

}  // namespace kindling::test
