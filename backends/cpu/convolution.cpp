// Convolution as matrix products on patches: the windows of a few hundred pixels, copied out side by side, which stay
// in cache. How the sums are cut up depends on the shapes alone, so any number of threads gives the same bits.

#include "src/convolution.hpp"

#include "cpu/kernel_table.hpp"
#include "cpu/memory.hpp"
#include "cpu/ops.hpp"
#include "cpu/packed_matrices.hpp"

namespace kindling::detail::cpu {
namespace {

constexpr std::int64_t floats_in_cache = 32 << 10;
constexpr std::int64_t most_partial_sums = 16;
constexpr std::int64_t most_floats_in_partial_sums = 16 << 20;

class Convolution : ConvolutionProblem<float> {
 public:
  using ConvolutionProblem::ConvolutionProblem;

  void forward() const {
    const PackedMatrices weights(matrix(weight, 1, patch), patch, y_channels, groups, y_channels * patch);
    share_with_workspace(blocks_ * groups, work_, block_ * patch, [&](std::int64_t item, float* workspace) {
      const std::int64_t group = item % groups;
      const std::int64_t first = item / groups * block_;
      const Patches patches = patches_of(workspace, group, first, y_pixels(), is_thin_);
      kernels().gather_patches(patches);
      multiply_({.a = matrix(workspace, patches.pixel_stride, patches.element_stride),
                 .b = weights[group],
                 .bias = matrix(bias ? bias + group * y_channels : nullptr, 0, 1),
                 .out = bytes(y_at(first, group)),
                 .out_stride = y_stride_,
                 .rows = patches.count,
                 .columns = y_channels,
                 .depth = patch,
                 .b_is_packed = weights.is_packed()});
    });
  }

  /// Windows overlap, so a thread takes whole images.
  void transposed() const {
    const PackedMatrices weights(matrix(weight, patch, 1), y_channels, patch, groups, y_channels * patch);
    const std::int64_t per_image = down.count * across.count;
    const std::int64_t together = std::max<std::int64_t>(block_ / per_image, 1);
    const std::int64_t items = ceil_div(batch, together) * groups;
    share_with_workspace(items, work_, block_ * patch, [&](std::int64_t item, float* workspace) {
      const std::int64_t group = item % groups;
      const std::int64_t image = item / groups * together;
      const std::int64_t end = std::min(image + together, batch);
      fill_with_bias(group, image * down.size * across.size, end * down.size * across.size);
      for (std::int64_t first = image * per_image; first < end * per_image; first += block_) {
        const Patches patches = patches_of(workspace, group, first, end * per_image, false);
        multiply_({.a = matrix(y_at(first, group), y_stride_, 1),
                   .b = weights[group],
                   .bias = {},
                   .out = bytes(workspace),
                   .out_stride = patch,
                   .rows = patches.count,
                   .columns = patch,
                   .depth = y_channels,
                   .b_is_packed = weights.is_packed()});
        kernels().scatter_patches(patches);
      }
    });
  }

  void weight_gradient() const {
    const std::int64_t size = groups * y_channels * patch;
    const std::int64_t parts = std::min({blocks_, most_partial_sums, 1 + most_floats_in_partial_sums / size});
    const Workspace<float> sums(parts * size);
    share_with_workspace(parts * groups, work_, block_ * patch, [&](std::int64_t item, float* workspace) {
      const std::int64_t group = item % groups;
      const std::int64_t start = item / groups * y_pixels() / parts;
      const std::int64_t end = (item / groups + 1) * y_pixels() / parts;
      for (std::int64_t first = start; first < end; first += block_) {
        const Patches patches = patches_of(workspace, group, first, end, is_thin_);
        kernels().gather_patches(patches);
        // A thin patch would not fill the vectors of a row, so its sums are kept transposed.
        const float* gradient = y_at(first, group);
        const std::int64_t columns = is_thin_ ? y_channels : patch;
        multiply_({.a = is_thin_ ? matrix(workspace, block_, 1) : matrix(gradient, 1, y_stride_),
                   .b = is_thin_ ? matrix(gradient, y_stride_, 1) : matrix(workspace, patch, 1),
                   .bias = {},
                   .out = bytes(sums.data() + item * y_channels * patch),
                   .out_stride = columns,
                   .rows = is_thin_ ? patch : y_channels,
                   .columns = columns,
                   .depth = patches.count,
                   .accumulate = first > start});
      }
    });
    add_up(sums.data(), parts);
  }

 private:
  static std::byte* bytes(float* data) { return reinterpret_cast<std::byte*>(data); }

  float* x_at(std::int64_t pixel, std::int64_t group) const { return x + (pixel * groups + group) * x_channels; }
  float* y_at(std::int64_t pixel, std::int64_t group) const { return y + (pixel * groups + group) * y_channels; }

  /// Those of the block of pixels from `first` on, which stops short of `end`.
  Patches patches_of(float* workspace, std::int64_t group, std::int64_t first, std::int64_t end,
                     bool by_columns) const {
    return {*this,
            x_at(0, group),
            groups * x_channels,
            x_channels,
            workspace,
            first,
            std::min(block_, end - first),
            by_columns ? 1 : patch,
            by_columns ? block_ : 1};
  }

  void fill_with_bias(std::int64_t group, std::int64_t first, std::int64_t end) const {
    if (!bias && groups == 1) return std::fill(x_at(first, 0), x_at(end, 0), 0.0F);
    for (std::int64_t pixel = first; pixel < end; ++pixel) {
      float* to = x_at(pixel, group);
      bias ? std::copy_n(bias + group * x_channels, x_channels, to) : std::fill_n(to, x_channels, 0.0F);
    }
  }

  /// Sets the weight to the sum of the parts.
  void add_up(float* sums, std::int64_t parts) const {
    const std::int64_t size = groups * y_channels * patch;
    const TileLoop add = kernels().loop(OpId::add, DType::f32);
    parallel_for(size, elements_per_task / parts, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t part = 1; part < parts; ++part) {
        const void* const terms[] = {sums + begin, sums + part * size + begin};
        add(sums + begin, terms, end - begin);
      }
      if (!is_thin_) std::copy(sums + begin, sums + end, weight + begin);
      for (std::int64_t i = begin; is_thin_ && i < end; ++i) {
        const std::int64_t element = i / y_channels;
        weight[(element / patch * y_channels + i % y_channels) * patch + element % patch] = sums[i];
      }
    });
  }

  void (*multiply_)(const ProductBlock&) = kernels().multiply[static_cast<int>(DType::f32)];
  /// With few channels, a cell of many windows is copied at a time, rather than a cell's channels.
  bool is_thin_ = x_channels < 4;
  std::int64_t y_stride_ = groups * y_channels;
  /// In pixels.
  std::int64_t block_ = std::min(y_pixels(), 24 * std::clamp<std::int64_t>(floats_in_cache / patch / 24, 4, 32));
  std::int64_t blocks_ = ceil_div(y_pixels(), block_);
  double work_ = static_cast<double>(y_pixels() * y_stride_) * static_cast<double>(patch);
};

}  // namespace

void convolution(const Op& op, Inputs inputs, Inputs outputs) {
  const Convolution convolution(op, inputs, outputs);
  if (op.id == OpId::convolution) return convolution.forward();
  op.id == OpId::transposed_convolution ? convolution.transposed() : convolution.weight_gradient();
}

}  // namespace kindling::detail::cpu
