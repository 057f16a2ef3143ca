// Rows for convolution and pooling.

#include <algorithm>
#include <array>
#include <numeric>

#include "kindling/nn/convolution.hpp"
#include "kindling/nn/pooling.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

using Pair = std::array<std::int64_t, 2>;

struct Window {
  Pair stride, padding, dilation;

  /// Where a cell of the window at `place` lies along a spatial axis.
  std::int64_t position(int axis, std::int64_t place, std::int64_t cell) const {
    return place * stride[axis] - padding[axis] + cell * dilation[axis];
  }
  std::int64_t places(int axis, std::int64_t size, std::int64_t kernel) const {
    return (size + padding[axis] - 1 - position(axis, 0, kernel - 1)) / stride[axis] + 1;
  }
};

nn::PerAxis<Dim> option(Pair pair) { return {pair[0], pair[1]}; }

bool is_inside(const Shape& shape, const Shape& at) {
  return at[2] >= 0 && at[2] < shape[2] && at[3] >= 0 && at[3] < shape[3];
}

/// Calls `f(in x, in weight, in y)` with the positions of each term of a convolution.
void for_each_term(const Shape& x, const Shape& weight, const Shape& y, const Window& window,
                   const std::function<void(const Shape&, const Shape&, const Shape&)>& f) {
  const std::int64_t per_group = y[1] / (x[1] / weight[1]);
  for_each_position(y, [&](const Shape& to) {
    for_each_position(weight.between(1, 4), [&](const Shape& cell) {
      const Shape from{to[0], to[1] / per_group * weight[1] + cell[0], window.position(0, to[2], cell[1]),
                       window.position(1, to[3], cell[2])};
      if (is_inside(x, from)) f(from, {to[1], cell[0], cell[1], cell[2]}, to);
    });
  });
}

Host filled_with(const Host& bias, const Shape& shape) {
  return generate(shape, bias.dtype, [&](const Shape& at) { return bias[{at[1]}]; });
}

void add_convolutions(Table& t, const std::string& name, const Window& window, int groups, const char* shapes,
                      const char* transposed_shapes) {
  const auto spec = [](const char* cases) {
    return Spec{.shapes = cases, .domains = {{-1, 1}, {-1, 1}}, .accuracy = summation, .special_values = false};
  };
  t.add(
      "conv2d" + name,
      [=](Tensor x, Tensor weight, Tensor bias) {
        return nn::conv2d(
            x, weight, bias,
            {option(window.stride), {window.padding[0], window.padding[1]}, option(window.dilation), groups});
      },
      [=](const Host& x, const Host& weight, const Host& bias) {
        Host y = filled_with(bias, {x.shape[0], weight.shape[0], window.places(0, x.shape[2], weight.shape[2]),
                                    window.places(1, x.shape[3], weight.shape[3])});
        for_each_term(x.shape, weight.shape, y.shape, window,
                      [&](const Shape& i, const Shape& j, const Shape& k) { y[k] += x[i] * weight[j]; });
        return y;
      },
      spec(shapes));

  const Pair extra{window.stride[0] - 1, 0};
  t.add(
      "conv_transpose2d" + name,
      [=](Tensor y, Tensor weight, Tensor bias) {
        return nn::conv_transpose2d(
            y, weight, bias,
            {option(window.stride), option(window.padding), option(extra), groups, true, option(window.dilation)});
      },
      [=](const Host& y, const Host& weight, const Host& bias) {
        const auto size = [&](int axis) {
          return window.position(axis, y.shape[2 + axis] - 1, weight.shape[2 + axis] - 1) + 1 - window.padding[axis] +
                 extra[axis];
        };
        Host x = filled_with(bias, {y.shape[0], weight.shape[1] * groups, size(0), size(1)});
        for_each_term(x.shape, weight.shape, y.shape, window,
                      [&](const Shape& i, const Shape& j, const Shape& k) { x[i] += y[k] * weight[j]; });
        return x;
      },
      spec(transposed_shapes));
}

Real largest(const Lane& lane) { return *std::ranges::max_element(lane, precedes); }
Real total(const Lane& lane) { return std::accumulate(lane.begin(), lane.end(), 0.0L); }
Real mean(const Lane& lane) { return total(lane) / static_cast<Real>(lane.size()); }

Reference pooling(Pair kernel, const Window& window, Real (*combine)(const Lane&)) {
  return [=](const Host& x) {
    const Shape shape{x.shape[0], x.shape[1], window.places(0, x.shape[2], kernel[0]),
                      window.places(1, x.shape[3], kernel[1])};
    return generate(shape, x.dtype, [&](const Shape& to) {
      Lane covered;
      for_each_position({kernel[0], kernel[1]}, [&](const Shape& cell) {
        const Shape from{to[0], to[1], window.position(0, to[2], cell[0]), window.position(1, to[3], cell[1])};
        if (is_inside(x.shape, from)) covered.push_back(x[from]);
      });
      return combine(covered);
    });
  };
}

Reference adaptive_pooling(Pair size, Real (*combine)(const Lane&)) {
  return [=](const Host& x) {
    return generate({x.shape[0], x.shape[1], size[0], size[1]}, x.dtype, [&](const Shape& to) {
      Lane covered;
      for_each_position(x.shape.between(2, 4), [&](const Shape& cell) {
        const auto overlaps = [&](int axis) {
          const std::int64_t length = x.shape[2 + axis];
          return (cell[axis] + 1) * size[axis] > to[2 + axis] * length &&
                 cell[axis] * size[axis] < (to[2 + axis] + 1) * length;
        };
        if (overlaps(0) && overlaps(1)) covered.push_back(x[{to[0], to[1], cell[0], cell[1]}]);
      });
      return combine(covered);
    });
  };
}

void add_pooling(Table& t) {
  const char* shapes = "[1,2,4,5] | [0,2,4,5] | [1,0,4,5] | [1,1,4,6] | [2,19,9,11]";
  const Spec picking{.shapes = shapes, .accuracy = {}};
  const Spec adding{.shapes = shapes, .accuracy = summation, .special_values = false};
  t.add(
      "max_pool2d", [](Tensor x) { return nn::max_pool2d(x, 2); }, pooling({2, 2}, {{2, 2}, {0, 0}, {1, 1}}, largest),
      picking);
  t.add(
      "max_pool2d with overlap, padding and dilation",
      [](Tensor x) { return nn::max_pool2d(x, {3, 2}, {.stride = {2, 1}, .padding = 1, .dilation = {1, 2}}); },
      pooling({3, 2}, {{2, 1}, {1, 1}, {1, 2}}, largest), picking);
  t.add(
      "avg_pool2d", [](Tensor x) { return nn::avg_pool2d(x, {3, 2}, {.stride = {2, 1}, .padding = 1}); },
      pooling({3, 2}, {{2, 1}, {1, 1}, {1, 1}}, [](const Lane& lane) { return total(lane) / 6; }), adding);
  t.add(
      "avg_pool2d that does not count padding",
      [](Tensor x) { return nn::avg_pool2d(x, 3, {.stride = 2, .padding = {1, 0}, .count_include_pad = false}); },
      pooling({3, 3}, {{2, 2}, {1, 0}, {1, 1}}, mean), adding);
  t.add(
      "adaptive_max_pool2d", [](Tensor x) { return nn::adaptive_max_pool2d(x, {2, 3}); },
      adaptive_pooling({2, 3}, largest), picking);
  t.add(
      "adaptive_avg_pool2d", [](Tensor x) { return nn::adaptive_avg_pool2d(x, {2, 3}); },
      adaptive_pooling({2, 3}, mean), adding);
}

}  // namespace

void add_window_rows(Table& table) {
  add_convolutions(
      table, "", {{1, 1}, {0, 0}, {1, 1}}, 1,
      "[1,2,3,4] [2,2,2,3] [2] | [0,2,3,4] [2,2,2,3] [2] | [1,1,1,1] [1,1,1,1] [1] | [2,5,7,6] [9,5,3,2] [9]",
      "[1,2,2,2] [2,2,2,3] [2] | [0,2,2,2] [2,2,2,3] [2] | [2,9,5,4] [9,5,3,2] [5]");
  add_convolutions(table, " with groups, stride, padding and dilation", {{2, 3}, {1, 2}, {1, 2}}, 2,
                   "[1,2,4,3] [4,1,3,2] [4] | [1,2,1,1] [2,1,1,1] [2] | [2,6,9,8] [10,3,2,3] [10]",
                   "[1,4,2,2] [4,1,3,2] [2] | [2,10,4,3] [10,3,2,3] [6]");
  add_pooling(table);
}

}  // namespace kindling::test
