#pragma once

// What convolution and pooling share. Their ops take images [n, height, width, channels]; a 1-d input is one row high.

#include <array>
#include <cstdint>
#include <string_view>

#include "kindling/nn/per_axis.hpp"
#include "kindling/tensor.hpp"

namespace kindling::nn {

/// A number for the height, and one for the width.
using Extents = std::array<std::int64_t, 2>;

/// The longest that a padded axis may be, so that kernels can count along it in 32 bits.
inline constexpr std::int64_t longest_axis = (std::int64_t{1} << 30) - 1;

/// A function or layer with one or two spatial axes, in whose name these throw.
struct Spatial {
  /// An option whose values are at least `least`. A missing height gets that value.
  Extents extents(std::string_view name, const PerAxis<Dim>& option, std::int64_t least) const;

  /// Throws unless `x` is [n, channels, spatial…], or that without n.
  void check_input(const Tensor& x) const;
  /// Such an input as an image, and an image back in the form of that input. Both are views.
  Tensor to_image(const Tensor& x) const;
  Tensor from_image(const Tensor& image, const Tensor& input) const;

  /// How many whole windows fit along an axis with `padding` on its two sides together. Throws if none does.
  std::int64_t windows_along(const detail::attr::Slide& slide, std::int64_t padding, const Tensor& input) const;

  const char* who;
  int axes;
};

}  // namespace kindling::nn
