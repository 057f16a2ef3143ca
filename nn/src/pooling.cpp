#include "kindling/nn/pooling.hpp"

#include <algorithm>

#include "kindling/modes.hpp"
#include "src/images.hpp"
#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

detail::attr::Sliding sliding_for(Spatial spatial, const Tensor& x, const PerAxis<Dim>& kernel_size,
                                  const MaxPoolOptions& options) {
  spatial.check_input(x);
  const Extents kernel = spatial.extents("kernel_size", kernel_size, 1);
  const Extents stride = options.stride.values.empty() ? kernel : spatial.extents("stride", options.stride, 1);
  const Extents padding = spatial.extents("padding", options.padding, 0);
  const Extents dilation = spatial.extents("dilation", options.dilation, 1);
  if (kernel[0] * kernel[1] > longest_axis)
    detail::fail(spatial.who, "a kernel may have up to ", longest_axis, " cells");
  const auto along = [&](int axis) {
    if (2 * padding[axis] > kernel[axis]) {
      detail::fail(spatial.who, "padding is ", padding[axis], ", and must be at most half the kernel's ", kernel[axis]);
    }
    const std::int64_t size = axis >= 2 - spatial.axes ? x.size(axis - 2) : 1;
    detail::attr::Slide slide{size, 0, kernel[axis], stride[axis], dilation[axis], padding[axis]};
    slide.count = spatial.windows_along(slide, 2 * slide.padding + (options.ceil_mode ? slide.step - 1 : 0), x);
    // A window may overhang, but not start beyond the input.
    if (options.ceil_mode && (slide.count - 1) * slide.step >= size + slide.padding) --slide.count;
    return slide;
  };
  return {along(0), along(1), 1};
}

Tensor pooled(OpId id, const detail::attr::Sliding& sliding, const Tensor& image) {
  return Tensor(detail::run_op({id, sliding}, image.contiguous().raw()));
}

Tensor max_pool(Spatial spatial, const Tensor& x, const PerAxis<Dim>& kernel_size, const MaxPoolOptions& options) {
  const detail::attr::Sliding sliding = sliding_for(spatial, x, kernel_size, options);
  return spatial.from_image(pooled(OpId::max_pool, sliding, spatial.to_image(x)), x);
}

/// The mean of windows along both axes, given their sums.
Tensor averaged(const Tensor& sums, const detail::attr::Sliding& sliding, bool count_padding) {
  const auto margin = [&](const detail::attr::Slide& slide) { return count_padding ? slide.padding : 0; };
  const auto all_whole = [&](const detail::attr::Slide& slide) {
    return margin(slide) == slide.padding &&
           (slide.count - 1) * slide.step + slide.window <= slide.size + 2 * slide.padding;
  };
  if (all_whole(sliding.down) && all_whole(sliding.across)) return sums / (sliding.down.window * sliding.across.window);
  const auto cells = [&](const detail::attr::Slide& slide) {
    const IntTensor start = IntTensor(detail::iota(sums.raw(), slide.count)) * slide.step - slide.padding;
    return minimum(start + slide.window, slide.size + margin(slide)) - maximum(start, -margin(slide));
  };
  return sums / (cells(sliding.down).unsqueeze(1) * cells(sliding.across)).unsqueeze(2).to_float(sums.dtype());
}

Tensor avg_pool(Spatial spatial, const Tensor& x, const PerAxis<Dim>& kernel_size, const AvgPoolOptions& options) {
  const detail::attr::Sliding sliding =
      sliding_for(spatial, x, kernel_size, {options.stride, options.padding, 1, options.ceil_mode});
  const std::optional<std::int64_t> divisor = options.divisor_override;
  if (divisor == 0) detail::fail(spatial.who, "divisor_override must not be 0");
  // The kernels add in sequence, which in a large window would lose precision.
  const bool is_large = sliding.down.window * sliding.across.window > 1024;
  const detail::ModeGuard pairwise(&detail::Modes::decompose, is_large || detail::thread_modes().decompose);
  const Tensor sums = pooled(OpId::sum_pool, sliding, spatial.to_image(widened(spatial.who, x)));
  const Tensor means = divisor ? sums / *divisor : averaged(sums, sliding, options.count_include_pad);
  return spatial.from_image(means.cast(x.dtype()), x);
}

/// Adaptive pooling along the last axis. A window that is shorter than the longest repeats its last element.
Tensor adapt(const Tensor& x, std::int64_t count, bool takes_largest) {
  const std::int64_t size = x.size(-1);
  const std::int64_t longest = std::min(size, detail::ceil_div(size, count) + 1);
  const IntTensor number = IntTensor(detail::iota(x.raw(), count)).unsqueeze(1);
  const IntTensor start = number * size / count;
  const IntTensor end = ((number + 1) * size + (count - 1)) / count;
  const IntTensor positions = start + IntTensor(detail::iota(x.raw(), longest));
  const Tensor windows = Tensor(detail::select_along(x.raw(), x.dim() - 1, minimum(positions, end - 1).flatten().raw()))
                             .reshape(x.shape().replace(x.dim() - 1, x.dim(), {count, longest}));
  if (takes_largest) return windows.max(-1).values;
  return where(positions < end, windows, 0).sum(-1) / (end - start).squeeze(1).to_float(x.dtype());
}

Tensor adaptive_pool(Spatial spatial, const Tensor& x, const PerAxis<Dim>& output_size, bool takes_largest) {
  spatial.check_input(x);
  const auto [rows, columns] = spatial.extents("output_size", output_size, 1);
  const std::int64_t height = spatial.axes == 1 ? 1 : x.size(-2);
  if (!takes_largest && rows * columns == 1) return x.mean(spatial.axes == 1 ? Axes{-1} : Axes{-2, -1}, true);
  if (height % rows == 0 && x.size(-1) % columns == 0) {
    PerAxis<Dim> kernel = x.size(-1) / columns;
    if (spatial.axes == 2) kernel.values.insert(kernel.values.begin(), height / rows);
    return takes_largest ? max_pool(spatial, x, kernel, {}) : avg_pool(spatial, x, kernel, {});
  }
  const Tensor across = adapt(widened(spatial.who, x), columns, takes_largest);
  return (spatial.axes == 1 ? across : adapt(across.transpose(), rows, takes_largest).transpose()).cast(x.dtype());
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const PerAxis<Dim>& kernel_size, const MaxPoolOptions& options) {
  return max_pool({"max_pool1d", 1}, x, kernel_size, options);
}

Tensor max_pool2d(const Tensor& x, const PerAxis<Dim>& kernel_size, const MaxPoolOptions& options) {
  return max_pool({"max_pool2d", 2}, x, kernel_size, options);
}

Tensor avg_pool1d(const Tensor& x, const PerAxis<Dim>& kernel_size, const AvgPoolOptions& options) {
  return avg_pool({"avg_pool1d", 1}, x, kernel_size, options);
}

Tensor avg_pool2d(const Tensor& x, const PerAxis<Dim>& kernel_size, const AvgPoolOptions& options) {
  return avg_pool({"avg_pool2d", 2}, x, kernel_size, options);
}

Tensor adaptive_max_pool1d(const Tensor& x, const PerAxis<Dim>& output_size) {
  return adaptive_pool({"adaptive_max_pool1d", 1}, x, output_size, true);
}

Tensor adaptive_max_pool2d(const Tensor& x, const PerAxis<Dim>& output_size) {
  return adaptive_pool({"adaptive_max_pool2d", 2}, x, output_size, true);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const PerAxis<Dim>& output_size) {
  return adaptive_pool({"adaptive_avg_pool1d", 1}, x, output_size, false);
}

Tensor adaptive_avg_pool2d(const Tensor& x, const PerAxis<Dim>& output_size) {
  return adaptive_pool({"adaptive_avg_pool2d", 2}, x, output_size, false);
}

}  // namespace kindling::nn
