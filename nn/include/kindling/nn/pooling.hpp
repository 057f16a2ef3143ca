#pragma once

// Inputs are [n, channels, length] or [n, channels, height, width], or those without n.

#include <optional>
#include <utility>

#include "kindling/nn/module.hpp"
#include "kindling/nn/per_axis.hpp"

namespace kindling::nn {

struct MaxPoolOptions {
  PerAxis<Dim> stride = {};  ///< by default the kernel's size
  PerAxis<Dim> padding = 0;  ///< at most half the kernel
  PerAxis<Dim> dilation = 1;
  bool ceil_mode = false;  ///< whether a last window may overhang the far side
};

struct AvgPoolOptions {
  PerAxis<Dim> stride = {};  ///< by default the kernel's size
  PerAxis<Dim> padding = 0;  ///< at most half the kernel
  bool ceil_mode = false;    ///< whether a last window may overhang the far side
  bool count_include_pad = true;
  std::optional<Dim> divisor_override = std::nullopt;
};

/// The largest element of each window. NaN wins, and of equals the first gets the gradient.
Tensor max_pool1d(const Tensor& x, const PerAxis<Dim>& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const PerAxis<Dim>& kernel_size, const MaxPoolOptions& options = {});

/// The mean of each window.
Tensor avg_pool1d(const Tensor& x, const PerAxis<Dim>& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const PerAxis<Dim>& kernel_size, const AvgPoolOptions& options = {});

/// These choose their windows to give `output_size`: window `i` is from ⌊i · in / out⌋ to ⌈(i + 1) · in / out⌉.
Tensor adaptive_max_pool1d(const Tensor& x, const PerAxis<Dim>& output_size);
Tensor adaptive_max_pool2d(const Tensor& x, const PerAxis<Dim>& output_size);
Tensor adaptive_avg_pool1d(const Tensor& x, const PerAxis<Dim>& output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, const PerAxis<Dim>& output_size);

/// A pooling function as a layer.
template <auto Function, class Options>
class Pooling : public Module {
 public:
  explicit Pooling(PerAxis<Dim> kernel_size, Options options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {}
  Pooling(PerAxis<Dim> kernel_size, Integer auto stride) : Pooling(std::move(kernel_size), Options{.stride = stride}) {}

  Tensor operator()(const Tensor& x) const { return Function(x, kernel_size_, options_); }

  KINDLING_FIELDS()

 private:
  PerAxis<Dim> kernel_size_;
  Options options_;
};

template <auto Function>
class AdaptivePooling : public Module {
 public:
  explicit AdaptivePooling(PerAxis<Dim> output_size) : output_size_(std::move(output_size)) {}

  Tensor operator()(const Tensor& x) const { return Function(x, output_size_); }

  KINDLING_FIELDS()

 private:
  PerAxis<Dim> output_size_;
};

using MaxPool1d = Pooling<max_pool1d, MaxPoolOptions>;
using MaxPool2d = Pooling<max_pool2d, MaxPoolOptions>;
using AvgPool1d = Pooling<avg_pool1d, AvgPoolOptions>;
using AvgPool2d = Pooling<avg_pool2d, AvgPoolOptions>;
using AdaptiveMaxPool1d = AdaptivePooling<adaptive_max_pool1d>;
using AdaptiveMaxPool2d = AdaptivePooling<adaptive_max_pool2d>;
using AdaptiveAvgPool1d = AdaptivePooling<adaptive_avg_pool1d>;
using AdaptiveAvgPool2d = AdaptivePooling<adaptive_avg_pool2d>;

}  // namespace kindling::nn
