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

/// Braces would be read as the stride and then the padding: write `{.stride = {2, 2}}`.
template <class I>
Tensor max_pool2d(const Tensor&, const PerAxis<Dim>&, std::initializer_list<I>) = delete;
template <class I>
Tensor avg_pool2d(const Tensor&, const PerAxis<Dim>&, std::initializer_list<I>) = delete;

/// These choose their windows to give `output_size`: window `i` is from ⌊i · in / out⌋ to ⌈(i + 1) · in / out⌉.
Tensor adaptive_max_pool1d(const Tensor& x, const PerAxis<Dim>& output_size);
Tensor adaptive_max_pool2d(const Tensor& x, const PerAxis<Dim>& output_size);
Tensor adaptive_avg_pool1d(const Tensor& x, const PerAxis<Dim>& output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, const PerAxis<Dim>& output_size);

}  // namespace kindling::nn

namespace kindling::detail {

/// A pooling function as a layer.
template <class Options, Tensor (*Function)(const Tensor&, const nn::PerAxis<Dim>&, const Options&)>
class Pooling : public nn::Module {
 public:
  explicit Pooling(nn::PerAxis<Dim> kernel_size, Options options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {}
  Pooling(nn::PerAxis<Dim> kernel_size, Integer auto stride)
      : Pooling(std::move(kernel_size), Options{.stride = stride}) {}
  /// Braces would be read as the stride and then the padding: write `{.stride = {2, 2}}`.
  template <class I>
  Pooling(nn::PerAxis<Dim>, std::initializer_list<I>) = delete;

  Tensor operator()(const Tensor& x) const { return Function(x, kernel_size_, options_); }

  KINDLING_FIELDS()

 private:
  nn::PerAxis<Dim> kernel_size_;
  Options options_;
};

/// The same for an adaptive one.
template <auto Function>
class AdaptivePooling : public nn::Module {
 public:
  explicit AdaptivePooling(nn::PerAxis<Dim> output_size) : output_size_(std::move(output_size)) {}

  Tensor operator()(const Tensor& x) const { return Function(x, output_size_); }

  KINDLING_FIELDS()

 private:
  nn::PerAxis<Dim> output_size_;
};

}  // namespace kindling::detail

namespace kindling::nn {

/// The functions as layers: `MaxPool2d{kernel_size}`, with options or a stride after it.
using MaxPool1d = detail::Pooling<MaxPoolOptions, max_pool1d>;
using MaxPool2d = detail::Pooling<MaxPoolOptions, max_pool2d>;
using AvgPool1d = detail::Pooling<AvgPoolOptions, avg_pool1d>;
using AvgPool2d = detail::Pooling<AvgPoolOptions, avg_pool2d>;
/// `AdaptiveMaxPool2d{output_size}`, and so on.
using AdaptiveMaxPool1d = detail::AdaptivePooling<adaptive_max_pool1d>;
using AdaptiveMaxPool2d = detail::AdaptivePooling<adaptive_max_pool2d>;
using AdaptiveAvgPool1d = detail::AdaptivePooling<adaptive_avg_pool1d>;
using AdaptiveAvgPool2d = detail::AdaptivePooling<adaptive_avg_pool2d>;

}  // namespace kindling::nn
