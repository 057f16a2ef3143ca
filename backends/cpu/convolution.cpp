// Convolution as matrix products on patches: the windows of a few hundred pixels, copied out side by side, which stay
// in cache. How the sums are cut up depends on the shapes alone, so any number of threads gives the same bits.

#include "src/convolution.hpp"

#include "cpu/kernel_table.hpp"
#include "cpu/memory.hpp"
#include "cpu/ops.hpp"
#include "cpu/window_runs.hpp"

namespace kindling::detail::cpu {
namespace {

constexpr std::int64_t floats_in_cache = 64 << 10;
constexpr std::int64_t most_partial_sums = 16;
constexpr std::int64_t most_floats_in_partial_sums = 16 << 20;

class Convolution : ConvolutionProblem<float> {
 public:
  using ConvolutionProblem::ConvolutionProblem;

  void forward() const {
    share_with_workspace(blocks_ * groups, work_, block_ * patch, [&](std::int64_t item, float* patches) {
      const std::int64_t group = item % groups;
      const std::int64_t first = item / groups * block_;
      const std::int64_t count = std::min(block_, y_pixels() - first);
      gather(patches, group, first, count);
      multiply_({matrix(patches, patch, 1), matrix(weight_of(group), 1, patch),
                 matrix(bias ? bias + group * y_channels : nullptr, 0, 1), bytes(y_at(first, group)), y_stride_, count,
                 y_channels, patch});
    });
  }

  /// Windows overlap, so a thread takes whole images.
  void transposed() const {
    const std::int64_t per_image = down.count * across.count;
    const std::int64_t together = std::max<std::int64_t>(block_ / per_image, 1);
    const std::int64_t items = ceil_div(batch, together) * groups;
    share_with_workspace(items, work_, block_ * patch, [&](std::int64_t item, float* patches) {
      const std::int64_t group = item % groups;
      const std::int64_t image = item / groups * together;
      const std::int64_t end = std::min(image + together, batch);
      fill_with_bias(group, image * down.size * across.size, end * down.size * across.size);
      for (std::int64_t first = image * per_image; first < end * per_image; first += block_) {
        const std::int64_t count = std::min(block_, end * per_image - first);
        multiply_({matrix(y_at(first, group), y_stride_, 1),
                   matrix(weight_of(group), patch, 1),
                   {},
                   bytes(patches),
                   patch,
                   count,
                   patch,
                   y_channels});
        scatter(patches, group, first, count);
      }
    });
  }

  void weight_gradient() const {
    const std::int64_t size = groups * y_channels * patch;
    const std::int64_t parts = std::min({blocks_, most_partial_sums, 1 + most_floats_in_partial_sums / size});
    const Workspace<float> others((parts - 1) * size);
    share_with_workspace(parts * groups, work_, block_ * patch, [&](std::int64_t item, float* patches) {
      const std::int64_t group = item % groups;
      const std::int64_t part = item / groups;
      float* sums = (part == 0 ? weight : others.data() + (part - 1) * size) + group * y_channels * patch;
      const std::int64_t start = part * y_pixels() / parts;
      const std::int64_t end = (part + 1) * y_pixels() / parts;
      for (std::int64_t first = start; first < end; first += block_) {
        const std::int64_t count = std::min(block_, end - first);
        gather(patches, group, first, count);
        multiply_({matrix(y_at(first, group), 1, y_stride_),
                   matrix(patches, patch, 1),
                   {},
                   bytes(sums),
                   patch,
                   y_channels,
                   patch,
                   count,
                   first > start});
      }
    });
    parallel_for(size, elements_per_task / parts, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t part = 1; part < parts; ++part)
        add(weight + begin, others.data() + (part - 1) * size + begin, end - begin);
    });
  }

 private:
  static std::byte* bytes(float* data) { return reinterpret_cast<std::byte*>(data); }

  static void add(float* to, const float* from, std::int64_t count) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] += from[i];
  }

  float* x_at(std::int64_t pixel, std::int64_t group) const { return x + (pixel * groups + group) * x_channels; }
  float* y_at(std::int64_t pixel, std::int64_t group) const { return y + (pixel * groups + group) * y_channels; }
  float* weight_of(std::int64_t group) const { return weight + group * y_channels * patch; }

  void gather(float* patches, std::int64_t group, std::int64_t first, std::int64_t count) const {
    std::fill_n(patches, count * patch, 0.0F);
    for_each_covered(*this, first, first + count, [&](std::int64_t y_pixel, std::int64_t x_pixel, std::int64_t cell) {
      float* to = patches + (y_pixel - first) * patch + cell * x_channels;
      const float* from = x_at(x_pixel, group);
      x_channels == 1 ? void(*to = *from) : void(std::copy_n(from, x_channels, to));
    });
  }

  void scatter(const float* patches, std::int64_t group, std::int64_t first, std::int64_t count) const {
    for_each_covered(*this, first, first + count, [&](std::int64_t y_pixel, std::int64_t x_pixel, std::int64_t cell) {
      add(x_at(x_pixel, group), patches + (y_pixel - first) * patch + cell * x_channels, x_channels);
    });
  }

  void fill_with_bias(std::int64_t group, std::int64_t first, std::int64_t end) const {
    for (std::int64_t pixel = first; pixel < end; ++pixel) {
      float* to = x_at(pixel, group);
      bias ? std::copy_n(bias + group * x_channels, x_channels, to) : std::fill_n(to, x_channels, 0.0F);
    }
  }

  void (*multiply_)(const ProductBlock&) = kernels().multiply[static_cast<int>(DType::f32)];
  std::int64_t y_stride_ = groups * y_channels;
  std::int64_t block_ = 24 * std::clamp<std::int64_t>(floats_in_cache / patch / 24, 4, 32);  ///< in pixels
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
