// Rows for softmax and the norms, and for the kernels of their gradients.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "kindling/detail/dispatch.hpp"
#include "kindling/nn/batch_norm.hpp"
#include "kindling/nn/norms.hpp"
#include "kindling/nn/softmax.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

Real mean_of(const Lane& lane) {
  return std::accumulate(lane.begin(), lane.end(), 0.0L) / static_cast<Real>(lane.size());
}

Host softmax_of(const Host& x, int axis, bool is_log) {
  return map_lanes(x, axis, x.shape[axis], x.dtype, [=](Lane lane) {
    Real total = 0;
    for (const Real value : lane) total += std::exp(value);
    for (Real& value : lane) value = is_log ? value - std::log(total) : std::exp(value) / total;
    return lane;
  });
}

/// The normalised rows, and each row's factor.
std::pair<Host, Host> normalised(const Host& x, detail::attr::Normalize settings) {
  const Host centred = map_lanes(x, -1, x.shape[-1], x.dtype, [=](Lane lane) {
    const Real mean = settings.centred ? mean_of(lane) : 0;
    for (Real& value : lane) value -= mean;
    return lane;
  });
  const Host scale = fold(centred, -1, true, x.dtype, [=](Lane lane) {
    for (Real& value : lane) value *= value;
    return 1 / std::sqrt(mean_of(lane) + settings.eps);
  });
  return {generate(x.shape, x.dtype, [&](const Shape& at) { return centred[at] * scale[at]; }), scale};
}

Host product(const Host& a, const Host& b) {
  return generate(a.shape, a.dtype, [&](const Shape& at) { return a[at] * b[at]; });
}

Host row_means(const Host& x) { return fold(x, -1, true, x.dtype, mean_of); }

void add_softmax(Table& t, bool is_log) {
  const std::string name = is_log ? "log_softmax" : "softmax";
  // The argument of each exponential is a difference of up to 6, whose rounding costs 4 ulps of the result.
  const Accuracy accuracy{.ulps = 12, .scale = is_log ? 4.0 : 0};
  for (const int axis : {-1, 0}) {
    t.add(
        name + " along axis " + std::to_string(axis),
        [=](Tensor x) { return is_log ? log_softmax(x, axis) : softmax(x, axis); },
        [=](const Host& x) { return softmax_of(x, axis, is_log); },
        {.shapes = "[3,4] | [5] | [2,3,2] | [0,3] | [3,0] | [131,67] | [3,2053]",
         .accuracy = accuracy,
         .special_values = false});
  }
  const auto gradient = [=](Tensor g, Tensor y) {
    return Tensor(detail::run_op({OpId::softmax_gradient, detail::attr::Softmax{is_log}}, g.contiguous().raw(),
                                 y.contiguous().raw()));
  };
  const auto reference = [=](const Host& g, const Host& y) {
    const Host means = row_means(is_log ? g : product(g, y));
    return generate(g.shape, g.dtype, [&](const Shape& at) {
      const Real total = means[at] * static_cast<Real>(g.shape[1]);
      return is_log ? g[at] - std::exp(y[at]) * total : y[at] * (g[at] - total);
    });
  };
  // Like real probabilities, these keep a row's sum of terms small.
  const Domain results = is_log ? Domain{-9, -7} : Domain{0, 0.001};
  t.add("the gradient kernel of " + name, gradient, reference,
        {.shapes = "[3,4] | [0,3] | [131,67] | [3,2053]",
         .domains = {{}, results},
         .accuracy = {.ulps = 4, .scale = is_log ? 4 : 0.004},
         .special_values = false,
         .differentiable = false});
}

void add_normalize_gradient(Table& t, detail::attr::Normalize settings) {
  const auto gradient = [=](Tensor g, Tensor x, Tensor weight) {
    const Value inputs[] = {g.contiguous().raw(), x.contiguous().raw(), weight.contiguous().raw()};
    const Values outputs = detail::dispatch({OpId::normalize_gradient, settings}, inputs);
    return std::vector{Tensor(outputs[0]), Tensor(outputs[1])};
  };
  const auto reference = [=](const Host& g, const Host& x, const Host& weight) {
    const std::pair<Host, Host> both = normalised(x, settings);
    const Host& y = both.first;
    const Host weighted = product(g, weight);
    const Host along = row_means(product(weighted, y));
    const Host mean = row_means(weighted);
    const Host dx = generate(x.shape, x.dtype, [&](const Shape& at) {
      return (weighted[at] - y[at] * along[at] - (settings.centred ? mean[at] : 0)) * both.second[at];
    });
    Host sums = generate({(x.shape[0] + 15) / 16, 2, x.shape[1]}, detail::compute_dtype(x.dtype),
                         [](const Shape&) { return 0; });
    for_each_position(x.shape, [&](const Shape& at) {
      sums[{at[0] / 16, 0, at[1]}] += g[at] * y[at];
      sums[{at[0] / 16, 1, at[1]}] += g[at];
    });
    return Hosts{dx, sums};
  };
  // A partial sum has 16 terms of up to about 5.
  t.add(settings.centred ? "the gradient kernel of layer_norm" : "the gradient kernel of rms_norm", gradient, reference,
        {.shapes = "[3,4] [3,4] [4] | [0,3] [0,3] [3] | [131,67] [131,67] [67] | [17,2053] [17,2053] [2053]",
         .accuracy = {.ulps = 4, .scale = 32},
         .special_values = false,
         .differentiable = false});
}

/// Normalises together the elements of `x` [n, channels, length] for which `set_of` gives one number.
Reference by_sets(std::int64_t (*set_of)(const Shape& shape, const Shape& at)) {
  return [set_of](const Host& x, const Host& weight, const Host& bias) {
    std::map<std::int64_t, Lane> sets;
    for_each_position(x.shape, [&](const Shape& at) { sets[set_of(x.shape, at)].push_back(x[at]); });
    return generate(x.shape, x.dtype, [&](const Shape& at) {
      Lane deviations = sets[set_of(x.shape, at)];
      const Real mean = mean_of(deviations);
      for (Real& value : deviations) value = (value - mean) * (value - mean);
      return (x[at] - mean) / std::sqrt(mean_of(deviations) + 0.25) * weight[{at[1]}] + bias[{at[1]}];
    });
  };
}

void add_norms(Table& t) {
  // A normalised element is under 3 here, and so are the weight and the bias.
  const auto spec = [](const char* shapes) {
    return Spec{.shapes = shapes, .accuracy = {.ulps = 6, .scale = 8}, .special_values = false};
  };
  t.add(
      "layer_norm",
      [](Tensor x, Tensor weight, Tensor bias) { return nn::layer_norm(x, x.size(-1), weight, bias, 0.25); },
      [](const Host& x, const Host& weight, const Host& bias) {
        const Host y = product(normalised(x, {0.25, true}).first, weight);
        return generate(x.shape, x.dtype, [&](const Shape& at) { return y[at] + bias[at]; });
      },
      spec("[3,4] [4] | [5] [5] | [2,2,3] [3] | [0,3] [3] | [2,0] [0] | [131,67] [67] | [3,2053] [2053]"));
  t.add(
      "layer_norm without weights", [](Tensor x) { return nn::layer_norm(x, x.size(-1), {}, {}, 0.25); },
      [](const Host& x) { return normalised(x, {0.25, true}).first; }, spec("[3,4] | [131,67]"));
  t.add(
      "rms_norm", [](Tensor x, Tensor weight) { return nn::rms_norm(x, x.size(-1), weight, 0.25); },
      [](const Host& x, const Host& weight) { return product(normalised(x, {0.25, false}).first, weight); },
      spec("[3,4] [4] | [2,2,3] [3] | [131,67] [67] | [3,2053] [2053]"));
  t.add(
      "batch_norm",
      [](Tensor x, Tensor weight, Tensor bias) {
        return nn::batch_norm(x, {}, {}, weight, bias, {.training = true, .eps = 0.25});
      },
      by_sets([](const Shape& /*shape*/, const Shape& at) { return at[1]; }),
      spec("[3,2,2] [2] | [2,3,1] [3] | [0,2,3] [2] | [7,19,5] [19]"));
  t.add(
      "group_norm", [](Tensor x, Tensor weight, Tensor bias) { return nn::group_norm(x, 2, weight, bias, 0.25); },
      by_sets([](const Shape& shape, const Shape& at) { return 2 * at[0] + 2 * at[1] / shape[1]; }),
      spec("[2,4,2] [4] | [0,2,3] [2] | [3,18,5] [18]"));
}

}  // namespace

void add_norm_rows(Table& table) {
  for (const bool variant : {false, true}) {
    add_softmax(table, variant);
    add_normalize_gradient(table, {0.25, variant});
  }
  add_norms(table);
}

}  // namespace kindling::test
