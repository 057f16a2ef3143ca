// Both kinds of interpolation are separable, so they go one axis at a time.

#include "kindling/nn/upsample.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

void check_options(std::string_view who, const UpsampleOptions& options) {
  if (options.size.values.empty() == options.scale_factor.values.empty()) {
    detail::fail(who, "give either a size or a scale_factor");
  }
  for (const std::int64_t size : options.size.values) {
    if (size < 1) detail::fail(who, "a size is ", size, ", and must be positive");
  }
  for (const double factor : options.scale_factor.values) {
    if (!(factor > 0)) detail::fail(who, "a scale_factor is ", factor, ", and must be positive");
  }
  if (options.align_corners && options.mode == UpsampleMode::nearest) {
    detail::fail(who, "align_corners applies only to the linear modes");
  }
}

void check_input(const Shape& shape, const UpsampleOptions& options) {
  const int axes = shape.size() - 2;
  if (axes < 1 || shape.between(2, shape.size()).numel() == 0) {
    detail::fail("interpolate", "the input has shape ", shape,
                 ", and must be [n, channels, ...] with spatial axes that are not empty");
  }
  if (options.mode != UpsampleMode::nearest && static_cast<int>(options.mode) != axes) {
    detail::fail("interpolate", "the input ", shape, " has ", axes,
                 " spatial axes, and linear, bilinear and trilinear take 1, 2 and 3");
  }
  const auto given = std::max(std::ssize(options.size.values), std::ssize(options.scale_factor.values));
  if (given != 1 && given != axes) {
    detail::fail("interpolate", "got ", given, " sizes or factors for the ", axes, " spatial axes of ", shape);
  }
}

template <class T>
T for_axis(const PerAxis<T>& option, int axis) {
  return option.values[option.values.size() == 1 ? 0 : axis - 2];
}

/// An axis of the output: its size, and how many cells of the input each of its cells spans.
struct Grid {
  std::int64_t size;
  double step;
};

Grid output_grid(const Shape& shape, int axis, const UpsampleOptions& options) {
  const auto old_size = static_cast<double>(shape[axis]);
  if (!options.size.values.empty()) {
    const std::int64_t size = for_axis(options.size, axis);
    return {size, old_size / static_cast<double>(size)};
  }
  const double factor = for_axis(options.scale_factor, axis);
  const double size = std::floor(old_size * factor);
  if (size < 1 || size >= 0x1p63) {
    detail::fail("interpolate", "the scale_factor ", factor, " would give axis ", axis, " of ", shape, " the size ",
                 size);
  }
  return {static_cast<std::int64_t>(size), 1 / factor};
}

/// The cells of `x` at these positions along an axis, or the last for one past the end.
Tensor cells_at(const Tensor& x, int axis, const IntTensor& positions) {
  return Tensor(detail::select_along(x.raw(), axis, minimum(positions, x.size(axis) - 1).raw()));
}

Tensor nearest(const Tensor& x, int axis, Grid grid) {
  // f32 rounds to PyTorch's choice where a position falls on the border of two cells, but can count only so far.
  const DType dtype = std::max(grid.size, x.size(axis)) <= (1 << 24) ? DType::f32 : DType::f64;
  return cells_at(x, axis, (Tensor::arange(grid.size, {dtype, x.device()}) * grid.step).to_int());
}

Tensor linear_between(const Tensor& x, int axis, Grid grid, bool align_corners) {
  const Tensor cell = Tensor::arange(grid.size, {DType::f64, x.device()});
  const Tensor position = align_corners ? cell * (x.size(axis) - 1) / std::max<std::int64_t>(grid.size - 1, 1)
                                        : clamp((cell + 0.5) * grid.step - 0.5, 0);
  const IntTensor before = position.to_int();
  const Shape along_axis = detail::ones_but(x.dim(), axis, grid.size);
  const Tensor weight = (position - floor(position)).cast(x.dtype()).reshape(along_axis);
  return (1 - weight) * cells_at(x, axis, before) + weight * cells_at(x, axis, before + 1);
}

}  // namespace

Tensor interpolate(const Tensor& x, const UpsampleOptions& options) {
  check_options("interpolate", options);
  Tensor y = widened("interpolate", x);
  check_input(x.shape(), options);
  for (int axis = x.dim() - 1; axis >= 2; --axis) {
    const Grid grid = output_grid(x.shape(), axis, options);
    if (grid.size == x.size(axis)) continue;
    y = options.mode == UpsampleMode::nearest ? nearest(y, axis, grid)
                                              : linear_between(y, axis, grid, options.align_corners);
  }
  return y.cast(x.dtype());
}

Upsample::Upsample(UpsampleOptions options) : options_(std::move(options)) { check_options("Upsample", options_); }

}  // namespace kindling::nn
