// Convolution and pooling, on a view of all the windows of an image.

#include <limits>

#include "src/decompositions/precision.hpp"

namespace kindling::detail::decompositions {
namespace {

std::int64_t extent_of(const attr::Slide& slide) { return (slide.count - 1) * slide.step + slide.reach(); }

/// The view [n, rows, columns, channels, window's rows, window's columns] of `x`.
Tensor windows(const Tensor& x, const attr::Sliding& sliding, double padded_with) {
  const auto& [down, across, groups] = sliding;
  const auto after = [](const attr::Slide& slide) { return extent_of(slide) - slide.padding - slide.size; };
  // Growing comes before cropping, since a window may lie wholly in the padding.
  const auto part = [&](const Tensor& image, int axis, const attr::Slide& slide) {
    return image.narrow(axis, std::max<std::int64_t>(-slide.padding, 0), extent_of(slide))
        .unfold(axis, slide.reach(), slide.step)
        .index({Ellipsis, Slice{.step = slide.dilation}});
  };
  Sizes growth{0, 0, across.padding, after(across), down.padding, after(down)};
  for (std::int64_t& amount : growth) amount = std::max<std::int64_t>(amount, 0);
  return part(part(x.pad(growth, {.value = padded_with}), 1, down), 2, across);
}

/// The windows as [groups, places, cells and channels].
Tensor patches(const Tensor& x, const attr::Sliding& sliding) {
  const Tensor all = windows(x, sliding, 0).flatten(0, 2).flatten(2, 3);
  return all.reshape({all.size(0), sliding.groups, all.size(1) / sliding.groups, all.size(2)})
      .permute({1, 0, 3, 2})
      .flatten(2, 3);
}

/// The weight as [groups, y's channels, window's rows, window's columns, x's channels].
Tensor by_groups(const Tensor& weight, std::int64_t groups) {
  return weight.reshape(weight.shape().replace(0, 1, {groups, weight.size(0) / groups}));
}

Tensor convolved(const Tensor& x, const Tensor& grouped_weight, const attr::Sliding& sliding) {
  const Tensor y = kindling::matmul(patches(x, sliding), grouped_weight.flatten(2, 4).transpose());
  return y.transpose(0, 1).reshape({x.size(0), sliding.down.count, sliding.across.count, y.size(0) * y.size(2)});
}

Values with_bias(const Tensor& image, Inputs inputs) {
  return {(inputs.size() == 3 ? image + Tensor(inputs[2]) : image).raw()};
}

/// The slide of a mirrored window over `y`, whose cells have been moved `step` apart.
attr::Slide reversed(const attr::Slide& slide) {
  return {.size = (slide.count - 1) * slide.step + 1,
          .count = slide.size,
          .window = slide.window,
          .step = 1,
          .dilation = slide.dilation,
          .padding = slide.reach() - 1 - slide.padding};
}

}  // namespace

Values convolution(const Op& op, Inputs inputs) {
  if (is_narrow(inputs[0])) return in_f32(op, inputs);
  const auto& sliding = op.get<attr::Sliding>();
  return with_bias(convolved(Tensor(inputs[0]), by_groups(Tensor(inputs[1]), sliding.groups), sliding), inputs);
}

Values transposed_convolution(const Op& op, Inputs inputs) {
  if (is_narrow(inputs[0])) return in_f32(op, inputs);
  const auto& [down, across, groups] = op.get<attr::Sliding>();
  const attr::Sliding back{reversed(down), reversed(across), groups};
  const Value& y = inputs[0];
  const Value zeros = full_like(y, {y.shape[0], back.down.size, back.across.size, y.shape[3]}, 0);
  const Tensor spread(slice_put(zeros, {{0, 0, 0, 0}, y.shape, {1, down.step, across.step, 1}}, y));
  return with_bias(convolved(spread, by_groups(Tensor(inputs[1]), groups).flip({2, 3}).transpose(1, 4), back), inputs);
}

Values weight_gradient(const Op& op, Inputs inputs) {
  if (is_narrow(inputs[0])) return in_f32(op, inputs);
  const auto& sliding = op.get<attr::Sliding>();
  const Tensor y = Tensor(inputs[0]).flatten(0, 2);
  const Tensor grouped = y.reshape({y.size(0), sliding.groups, y.size(1) / sliding.groups}).permute({1, 2, 0});
  return {kindling::matmul(grouped, patches(Tensor(inputs[1]), sliding)).reshape(infer(op, inputs)[0].shape).raw()};
}

Values pool(const Op& op, Inputs inputs) {
  if (is_narrow(inputs[0])) return in_f32(op, inputs);
  const Tensor x(inputs[0]);
  const auto& sliding = op.get<attr::Sliding>();
  if (op.id == OpId::sum_pool) return {windows(x, sliding, 0).sum({4, 5}).raw()};
  // Padding must not win a tie with an element that is -∞ too.
  const Tensor all = windows(x, sliding, -std::numeric_limits<double>::infinity()).flatten(4, 5);
  const Tensor inside(full_like(x.raw(), {1, x.size(1), x.size(2), 1}, 1));
  const BoolTensor wins =
      (windows(inside, sliding, 0).flatten(4, 5) != 0) & ((all == all.detach().amax(4, true)) | isnan(all));
  return {all.gather(4, wins.argmax(4, true)).squeeze(4).raw()};
}

}  // namespace kindling::detail::decompositions
