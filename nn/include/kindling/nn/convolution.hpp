#pragma once

// Inputs are [n, channels, length] or [n, channels, height, width], or those without n.

#include <optional>
#include <string>

#include "kindling/nn/module.hpp"
#include "kindling/nn/per_axis.hpp"

namespace kindling::nn {

/// The cells added on both sides of each axis; or "valid" for none; or "same" for as many as keep the size.
struct Padding : PerAxis<Dim> {
  using PerAxis::PerAxis;
  Padding(const char* name) : Padding(std::string(name)) {}
  Padding(const std::string& name);

  bool same = false;
};

struct ConvOptions {
  PerAxis<Dim> stride = 1;
  Padding padding = 0;
  PerAxis<Dim> dilation = 1;
  Dim groups = 1;
  bool bias = true;  ///< whether a layer has one; a function is given its own
  PadMode padding_mode = PadMode::constant;
};

struct ConvTransposeOptions {
  PerAxis<Dim> stride = 1;
  PerAxis<Dim> padding = 0;         ///< cut from both sides of the result
  PerAxis<Dim> output_padding = 0;  ///< added to its far side; less than the stride or the dilation
  Dim groups = 1;
  bool bias = true;  ///< whether a layer has one; a function is given its own
  PerAxis<Dim> dilation = 1;
};

/// Correlates `x` with `weight` [out, in / groups, kernel…], and adds `bias` [out].
Tensor conv1d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = std::nullopt,
              const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = std::nullopt,
              const ConvOptions& options = {});

/// The adjoint of a convolution with `weight` [in, out / groups, kernel…], plus `bias` [out].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = std::nullopt,
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = std::nullopt,
                        const ConvTransposeOptions& options = {});

/// Braces would be read as the stride and then the padding: write `{.stride = {2, 2}}`.
template <class I>
Tensor conv2d(const Tensor&, const Tensor&, const std::optional<Tensor>&, std::initializer_list<I>) = delete;
template <class I>
Tensor conv_transpose2d(const Tensor&, const Tensor&, const std::optional<Tensor>&, std::initializer_list<I>) = delete;

}  // namespace kindling::nn

namespace kindling::detail {

/// A convolution as a layer.
template <int SpatialAxes, class Options>
class Convolution : public nn::Module {
 public:
  Convolution(Dim in_channels, Dim out_channels, const nn::PerAxis<Dim>& kernel_size, Options options = {});
  Convolution(Dim in_channels, Dim out_channels, const nn::PerAxis<Dim>& kernel_size, Integer auto stride)
      : Convolution(in_channels, out_channels, kernel_size, Options{.stride = stride}) {}
  /// Braces would be read as the stride and then the padding: write `{.stride = {2, 2}}`.
  template <class I>
  Convolution(Dim, Dim, const nn::PerAxis<Dim>&, std::initializer_list<I>) = delete;

  Tensor operator()(const Tensor& x) const;

  Parameter weight;
  OptionalCell<Parameter> bias;
  KINDLING_FIELDS(weight, bias)

 private:
  Options options_;
};

}  // namespace kindling::detail

namespace kindling::nn {

/// The functions as layers: `Conv2d{in_channels, out_channels, kernel_size}`, with options or a stride after that.
/// `weight` and `bias` start uniform within ±1/√(the size of `weight[0]`).
using Conv1d = detail::Convolution<1, ConvOptions>;
using Conv2d = detail::Convolution<2, ConvOptions>;
using ConvTranspose1d = detail::Convolution<1, ConvTransposeOptions>;
using ConvTranspose2d = detail::Convolution<2, ConvTransposeOptions>;

}  // namespace kindling::nn
