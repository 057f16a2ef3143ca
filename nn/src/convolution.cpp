#include "kindling/nn/convolution.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "kindling/detail/building_blocks.hpp"
#include "src/default_weights.hpp"
#include "src/images.hpp"

namespace kindling::nn {
namespace {

template <class Options>
constexpr bool is_transpose = std::is_same_v<Options, ConvTransposeOptions>;

/// The options of either kind, checked.
struct Settings {
  template <class Options>
  Settings(Spatial spatial, const Options& options)
      : stride(spatial.extents("stride", options.stride, 1)),
        padding(spatial.extents("padding", options.padding, 0)),
        dilation(spatial.extents("dilation", options.dilation, 1)),
        groups(options.groups) {
    if (groups < 1) detail::fail(spatial.who, "groups is ", groups, ", and must be positive");
    if constexpr (is_transpose<Options>) {
      extra = spatial.extents("output_padding", options.output_padding, 0);
      for (int i = 0; i < 2; ++i) {
        if (extra[i] < std::max(stride[i], dilation[i])) continue;
        detail::fail(spatial.who, "output_padding is ", extra[i], ", and must be less than the stride or the dilation");
      }
    } else if (options.padding.same && stride != Extents{1, 1}) {
      detail::fail(spatial.who, "padding \"same\" needs a stride of 1; give the padding as a number");
    }
  }

  /// The slide along one axis of a weight [·, ·, kernel…], but for the sizes of the images.
  detail::attr::Slide slide(int axis, const Tensor& weight) const {
    const std::int64_t window = axis == 0 && weight.dim() == 3 ? 1 : weight.size(axis - 2);
    return {0, 0, window, stride[axis], dilation[axis], padding[axis]};
  }

  Extents stride, padding, dilation;
  Extents extra = {};
  std::int64_t groups;
};

void check_shapes(Spatial spatial, bool transposed, const Tensor& x, const Tensor& weight,
                  const std::optional<Tensor>& bias, std::int64_t groups) {
  spatial.check_input(x);
  detail::check_usable(spatial.who, weight.raw());
  if (weight.dim() != spatial.axes + 2 || weight.numel() == 0 || weight.numel() > longest_axis ||
      weight.size(0) % groups != 0) {
    detail::fail(spatial.who, "the weight has shape ", weight.shape(), ", and must be ",
                 transposed ? "[in, out / groups, " : "[out, in / groups, ",
                 spatial.axes == 1 ? "length" : "height, width", "] with groups = ", groups, ", and from 1 to ",
                 longest_axis, " elements");
  }
  const std::int64_t in = transposed ? weight.size(0) : weight.size(1) * groups;
  const std::int64_t out = transposed ? weight.size(1) * groups : weight.size(0);
  if (const std::int64_t channels = x.size(-spatial.axes - 1); channels != in) {
    detail::fail(spatial.who, "the input ", x.shape(), " has ", channels, " channels, and the weight ", weight.shape(),
                 " with groups = ", groups, " takes ", in);
  }
  if (bias) detail::check_usable(spatial.who, bias->raw());
  if (bias && bias->shape() != Shape{out}) {
    detail::fail(spatial.who, "the bias has shape ", bias->shape(), ", and must have ", Shape{out});
  }
}

Tensor run(Spatial spatial, const Op& op, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  Values inputs{spatial.to_image(x).raw(), spatial.to_image(weight).raw()};
  if (bias) inputs.push_back(bias->raw());
  detail::promote_for_product(spatial.who, inputs);
  for (Value& input : inputs) input = detail::contiguous(input);
  return spatial.from_image(Tensor(detail::dispatch(op, inputs)[0]), x);
}

Tensor convolve(Spatial spatial, Tensor x, const Tensor& weight, const std::optional<Tensor>& bias,
                const ConvOptions& options) {
  const Settings settings(spatial, options);
  check_shapes(spatial, false, x, weight, bias, settings.groups);
  detail::attr::Slide slides[2];
  std::vector<std::int64_t> margins;
  for (int axis = 1; axis >= 0; --axis) {
    detail::attr::Slide& slide = slides[axis] = settings.slide(axis, weight);
    const bool exists = axis >= 2 - spatial.axes;
    const std::int64_t both_sides = options.padding.same ? slide.reach() - 1 : 2 * slide.padding;
    slide.size = exists ? x.size(axis - 2) : 1;
    slide.count = spatial.windows_along(slide, both_sides, x);
    slide.padding = both_sides / 2;
    if (!exists || options.padding_mode == PadMode::constant) continue;
    margins.insert(margins.end(), {slide.padding, both_sides - slide.padding});
    slide.size += both_sides;
    slide.padding = 0;
  }
  if (!margins.empty()) x = x.pad(margins, {.mode = options.padding_mode});
  return run(spatial, {OpId::convolution, detail::attr::Sliding{slides[0], slides[1], settings.groups}}, x, weight,
             bias);
}

Tensor convolve(Spatial spatial, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                const ConvTransposeOptions& options) {
  const Settings settings(spatial, options);
  check_shapes(spatial, true, x, weight, bias, settings.groups);
  detail::attr::Slide slides[2];
  for (int axis = 0; axis < 2; ++axis) {
    detail::attr::Slide& slide = slides[axis] = settings.slide(axis, weight);
    slide.count = axis >= 2 - spatial.axes ? x.size(axis - 2) : 1;
    const std::int64_t uncut =
        std::min(slide.count - 1, longest_axis) * slide.step + slide.reach() + settings.extra[axis];
    slide.size = uncut - 2 * slide.padding;
    if (slide.size < 1 || uncut > longest_axis) {
      detail::fail(spatial.who, "from the input ", x.shape(), " an axis of the result would have ", slide.size,
                   " cells, and must have from 1 to ", longest_axis);
    }
  }
  const detail::attr::Sliding sliding{slides[0], slides[1], settings.groups};
  return run(spatial, {OpId::transposed_convolution, sliding}, x, weight, bias);
}

/// To a layer, `.bias` only says how it starts. A function has no bias to make, and must not ignore the option.
template <class Options>
Tensor as_function(Spatial spatial, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                   const Options& options) {
  if (bias && !options.bias) detail::fail(spatial.who, "got a bias and .bias = false; drop one of them");
  return convolve(spatial, x, weight, bias, options);
}

template <class Options>
Spatial layer_named(int axes) {
  if (is_transpose<Options>) return {axes == 1 ? "ConvTranspose1d" : "ConvTranspose2d", axes};
  return {axes == 1 ? "Conv1d" : "Conv2d", axes};
}

}  // namespace

Padding::Padding(const std::string& name) : PerAxis(0), same(name == "same") {
  if (!same && name != "valid") {
    detail::fail("padding", "got \"", name, R"(", and takes "same", "valid" or numbers)");
  }
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias, const ConvOptions& options) {
  return as_function({"conv1d", 1}, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias, const ConvOptions& options) {
  return as_function({"conv2d", 2}, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                        const ConvTransposeOptions& options) {
  return as_function({"conv_transpose1d", 1}, x, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                        const ConvTransposeOptions& options) {
  return as_function({"conv_transpose2d", 2}, x, weight, bias, options);
}

}  // namespace kindling::nn

namespace kindling::detail {

template <int SpatialAxes, class Options>
Convolution<SpatialAxes, Options>::Convolution(Dim in_channels, Dim out_channels, const nn::PerAxis<Dim>& kernel_size,
                                               Options options)
    : options_(std::move(options)) {
  const nn::Spatial spatial = nn::layer_named<Options>(SpatialAxes);
  const std::int64_t groups = nn::Settings(spatial, options_).groups;
  if (in_channels < 1 || out_channels < 1 || in_channels % groups != 0 || out_channels % groups != 0) {
    fail(spatial.who, "has ", in_channels, " channels in and ", out_channels,
         " out, and both must be positive multiples of groups = ", groups);
  }
  const nn::Extents kernel = spatial.extents("kernel_size", kernel_size, 1);
  Shape shape =
      nn::is_transpose<Options> ? Shape{in_channels, out_channels / groups} : Shape{out_channels, in_channels / groups};
  for (int axis = 2 - SpatialAxes; axis < 2; ++axis) shape.push_back(kernel[axis]);
  const std::int64_t fan_in = shape.between(1, shape.size()).numel();
  weight = Parameter(nn::uniform_for_fan_in(spatial.who, shape, fan_in));
  if (options_.bias) bias.emplace(nn::uniform_for_fan_in(spatial.who, {out_channels}, fan_in));
}

template <int SpatialAxes, class Options>
Tensor Convolution<SpatialAxes, Options>::operator()(const Tensor& x) const {
  return nn::convolve(nn::layer_named<Options>(SpatialAxes), x, weight, bias, options_);
}

template class Convolution<1, nn::ConvOptions>;
template class Convolution<2, nn::ConvOptions>;
template class Convolution<1, nn::ConvTransposeOptions>;
template class Convolution<2, nn::ConvTransposeOptions>;

}  // namespace kindling::detail
