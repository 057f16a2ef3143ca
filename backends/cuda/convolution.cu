// Convolution as a matrix product whose left factor, the windows, is gathered into shared memory a tile at a time, the
// next while this one is multiplied. For the op and its transpose a block writes 64 pixels by a slab of channels. For
// the weight's gradient it writes 64 elements of the patch by a slab of channels, summed over its part of the pixels,
// and a second kernel adds up the parts in order. Channels are gathered 16 bytes at a time if they divide so.

#include "cuda/convolution.cuh"

#include "cuda/tiles.cuh"

namespace kindling::detail::cuda {
namespace {

/// What a launch may assume.
struct Mode {
  bool in_tf32;
  bool x_in_packs, y_in_packs;  ///< their channels, and for x the weight's, consist of whole, aligned packs
};

/// So many spans make 64 columns.
template <class T>
constexpr int most_spans = tile_rows / span<T>;

/// How the channels that are written are shared among blocks.
template <class T>
struct Slabs {
  /// A block takes more than one span, and so gathers its windows for more use, if `are_wide`.
  Slabs(std::int64_t channels, bool are_wide)
      : channels(static_cast<int>(channels)),
        width((are_wide ? most_spans<T> : 1) * span<T>),
        count(static_cast<int>(ceil_div(channels, width))) {}

  /// Calls `f(i, channel)` for each span of a slab, with its first channel.
  template <class F>
  __device__ void for_each_span(int slab, F f) const {
#pragma unroll
    for (int i = 0; i < most_spans<T>; ++i) {
      const int channel = slab * width + i * span<T>;
      if (i == 0 || (i * span<T> < width && channel < channels)) f(i, channel);
    }
  }

  int channels, width, count;
};

/// A pixel, or an element of a patch, as a displacement in the image that is read. An element of a window lies at the
/// sum of one of each. For the transpose they count whole steps, and meet only if they leave the same rests.
struct alignas(16) Shift {
  static constexpr int nowhere = -(1 << 30);  ///< a row that leaves every sum negative

  std::int64_t offset;
  int row, column;
  int rests[2];
};

/// The matrix [pixels, cells and channels] of one group's windows.
template <class T, bool Transposed>
struct Patches {
  explicit Patches(const ConvolutionProblem<T>& p)
      : down(p.down),
        across(p.across),
        image(Transposed ? p.y : p.x),
        pixels(Transposed ? p.x_pixels() : p.y_pixels()),
        channels(static_cast<int>(Transposed ? p.y_channels : p.x_channels)),
        depth(static_cast<int>(p.cells * channels)),
        pixel_stride(static_cast<int>(channels * p.groups)),
        by_channels(channels),
        by_window(across.window) {}

  __device__ Shift anchor(std::int64_t pixel) const {
    const auto [line, column] = across.by_own.divide(pixel);
    const auto [sample, row] = down.by_own.divide(line);
    return shift(pixel < pixels, sample * down.other * across.other * pixel_stride, down.origin(static_cast<int>(row)),
                 across.origin(static_cast<int>(column)), 1);
  }

  __device__ Shift tap(int group, int element) const {
    const auto [cell, channel] = by_channels.divide(element);
    const auto [row, column] = by_window.divide(cell);
    return shift(element < depth, group * channels + channel, row * down.dilation, column * across.dilation,
                 Transposed ? -1 : 1);
  }

  __device__ Address<const T> find(const Shift& anchor, const Shift& tap) const {
    const bool is_inside = (static_cast<unsigned>(anchor.row + tap.row) < down.other) &
                           (static_cast<unsigned>(anchor.column + tap.column) < across.other);
    const bool is_met = !Transposed || ((anchor.rests[0] == tap.rests[0]) & (anchor.rests[1] == tap.rests[1]));
    return {image + tap.offset + anchor.offset, is_inside && is_met};
  }

  __device__ Shift shift(bool exists, std::int64_t offset, int rows, int columns, int sign) const {
    const auto [row, row_rest] = Transposed ? down.by_step.divide(rows) : Divisor::Division<int>{rows, 0};
    const auto [column, column_rest] = Transposed ? across.by_step.divide(columns) : Divisor::Division<int>{columns, 0};
    return {offset + sign * (std::int64_t{row} * across.other + column) * pixel_stride,
            exists ? sign * row : Shift::nowhere,
            sign * column,
            {row_rest, column_rest}};
  }

  WindowAxis<Transposed> down, across;
  const T* image;
  std::int64_t pixels;
  int channels, depth, pixel_stride;
  Divisor by_channels, by_window;
};

template <class T, bool Transposed>
__global__ void __launch_bounds__(tile_threads, 4)
    convolution_kernel(const __grid_constant__ ConvolutionProblem<T> p,
                       const __grid_constant__ Patches<T, Transposed> patches, Slabs<T> slabs, Divisor by_slabs,
                       Divisor by_groups, Mode mode) {
  __shared__ Tile<T> windows[2];
  __shared__ SquareTile<T> weights[2][most_spans<T>];
  __shared__ Shift anchors[tile_rows];
  const auto [tile_of_group, slab] = by_slabs.divide(static_cast<int>(blockIdx.x));
  const auto [tile, group] = by_groups.divide(tile_of_group);
  const int channels = slabs.channels;
  const int patch = p.patch;
  const std::int64_t pixel = std::int64_t{tile} * tile_rows;
  const T* weight = p.weight + group * p.y_channels * patch;
  if (threadIdx.x < tile_rows) anchors[threadIdx.x] = patches.anchor(pixel + threadIdx.x);

  TileSums<T> sums[most_spans<T>];
  if (p.bias) {
    slabs.for_each_span(slab, [&](int i, int channel) {
      sums[i].for_each([&](int, int column, float& sum) {
        if (channel + column < channels) sum = p.bias[group * channels + channel + column];
      });
    });
  }
  const auto fetch = [&](int buffer, int element) {
    stage(windows[buffer], Transposed ? mode.y_in_packs : mode.x_in_packs, [&](int row, int further, int column) {
      return patches.find(anchors[row + further], patches.tap(group, element + column));
    });
    slabs.for_each_span(slab, [&](int i, int channel) {
      if constexpr (Transposed) {
        stage(weights[buffer][i], mode.x_in_packs, [&](int row, int further, int column) {
          const int k = element + row + further;
          const auto [cell, other] = patches.by_channels.divide(k);
          return Address<const T>{weight + (other * patch + cell * channels + channel + column),
                                  k < patches.depth && channel + column < channels};
        });
      } else {
        stage(weights[buffer][i], mode.x_in_packs,
              Corner<const T>(weight + (channel * patch + element), patch, channels - channel, patch - element));
      }
    });
  };

  // The first round only fetches.
#pragma unroll 1
  for (int next = 0, now = 1; next - span<T> < patches.depth; next += span<T>, now = 1 - now) {
    finish_staging();
    if (next < patches.depth) fetch(1 - now, next);
    if (next == 0) continue;
    slabs.for_each_span(slab, [&](int i, int) {
      sums[i].template add_product<Transposed ? Along::depth : Along::columns>(windows[now], weights[now][i],
                                                                               mode.in_tf32);
    });
  }

  slabs.for_each_span(slab, [&](int i, int channel) {
    T* first = (Transposed ? p.x : p.y) + (pixel * p.groups + group) * channels + channel;
    sums[i].write({first, p.groups * channels, patches.pixels - pixel, channels - channel},
                  Transposed ? mode.x_in_packs : mode.y_in_packs, windows[0]);
  });
}

/// How the weight's gradient is shared out.
struct Shares {
  int tiles;
  std::int64_t pixels;  ///< of one part: a multiple of the span
  std::int64_t size;    ///< of the weight
  float* partial_sums;
};

template <class T>
__global__ void __launch_bounds__(tile_threads, 4)
    weight_gradient_kernel(const __grid_constant__ ConvolutionProblem<T> p,
                           const __grid_constant__ Patches<T, false> patches, Slabs<T> slabs, Shares shares,
                           Mode mode) {
  __shared__ SquareTile<T> windows[2][most_spans<T>], gradients[2][most_spans<T>];
  __shared__ Shift anchors[2][span<T>];
  const int element = blockIdx.x % shares.tiles * tile_rows;
  const int slab = blockIdx.x / shares.tiles % slabs.count;
  const int group = blockIdx.x / shares.tiles / slabs.count;
  const std::int64_t start = blockIdx.y * shares.pixels;
  const std::int64_t end = min(start + shares.pixels, patches.pixels);
  if (threadIdx.x < span<T>) anchors[0][threadIdx.x] = patches.anchor(start + threadIdx.x);

  TileSums<T> sums[most_spans<T>];
  const bool has_rows = element + threadIdx.x / 32 * 16 < patches.depth;
  int now = 1;
  // The first round only fetches.
#pragma unroll 1
  for (std::int64_t next = start; next - span<T> < end; next += span<T>, now = 1 - now) {
    finish_staging();
    if (next < end) {
      for (int i = 0; i < most_spans<T> && element + i * span<T> < patches.depth; ++i) {
        stage(windows[1 - now][i], mode.x_in_packs, [&](int row, int further, int column) {
          return patches.find(anchors[1 - now][row + further], patches.tap(group, element + i * span<T> + column));
        });
      }
      slabs.for_each_span(slab, [&](int i, int channel) {
        stage(gradients[1 - now][i], mode.y_in_packs,
              Corner<const T>(p.y + (next * p.groups + group) * p.y_channels + channel, p.groups * p.y_channels,
                              end - next, p.y_channels - channel));
      });
      if (threadIdx.x < span<T>) anchors[now][threadIdx.x] = patches.anchor(next + span<T> + threadIdx.x);
    }
    if (next == start || !has_rows) continue;
    slabs.for_each_span(
        slab, [&](int i, int) { sums[i].add_transposed_product(windows[now], gradients[now][i], mode.in_tf32); });
  }

  slabs.for_each_span(slab, [&](int i, int channel) {
    float* out = shares.partial_sums + blockIdx.y * shares.size + (group * p.y_channels + channel) * p.patch + element;
    sums[i].for_each([&](int half, int column, float sum) {
      const int row = TileSums<T>::row(half);
      if (element + row < p.patch && channel + column < p.y_channels) out[column * p.patch + row] = sum;
    });
  });
}

constexpr int parts_of_adder = 16;  ///< at a time

/// A few neighbouring threads add up the parts of each element.
template <class T>
__global__ void add_parts_kernel(const float* partial_sums, std::int64_t parts, std::int64_t size, int adders, T* out) {
  const std::int64_t i = thread_number() / adders;
  float sum = 0;
#pragma unroll 1
  for (int first = threadIdx.x % adders; i < size && first < parts; first += parts_of_adder * adders) {
#pragma unroll
    for (int j = 0; j < parts_of_adder; ++j) {
      const int part = first + j * adders;
      sum += part < parts ? partial_sums[part * size + i] : 0;
    }
  }
  sum = sum_over_team(sum, adders);
  if (i < size && threadIdx.x % adders == 0) out[i] = T(sum);
}

template <class T, bool Transposed>
void convolve(const Queue& queue, const ConvolutionProblem<T>& p, Mode mode) {
  const Patches<T, Transposed> patches(p);
  const std::int64_t channels = Transposed ? p.x_channels : p.y_channels;
  const std::int64_t tiles = ceil_div(patches.pixels, tile_rows) * p.groups;
  // Narrow slabs give more blocks, which pays until they fill the GPU, and less long if windows are dear to gather.
  const int enough_blocks = ((Transposed ? mode.y_in_packs : mode.x_in_packs) ? 4 : 2) * queue.multiprocessors;
  const Slabs<T> slabs(channels, tiles * ceil_div(channels, span<T>) > enough_blocks);
  launch(queue, convolution_kernel<T, Transposed>, grid_of(tiles * slabs.count), tile_threads, p, patches, slabs,
         Divisor(slabs.count), Divisor(p.groups), mode);
}

template <class T>
void find_weight_gradient(Queue& queue, const ConvolutionProblem<T>& p, Mode mode, const Value& gradient) {
  const std::int64_t tiles = ceil_div(p.patch, tile_rows);
  const Slabs<T> slabs(p.y_channels, true);
  const std::int64_t blocks = tiles * slabs.count * p.groups;
  const std::int64_t steps = ceil_div(p.y_pixels(), span<T>);
  const std::int64_t pixels =
      span<T> * std::max<std::int64_t>(ceil_div(steps, ceil_div(4 * queue.multiprocessors, blocks)), 2);
  const std::int64_t parts = ceil_div(p.y_pixels(), pixels);
  const std::int64_t size = gradient.numel();
  const Shares shares{static_cast<int>(tiles), pixels, size, queue.scratch<float>(parts * size)};
  launch(queue, weight_gradient_kernel<T>, {grid_of(blocks), static_cast<unsigned>(parts)}, tile_threads, p,
         Patches<T, false>(p), slabs, shares, mode);
  add_parts(queue, shares.partial_sums, parts, gradient);
}

}  // namespace

void add_parts(const Queue& queue, const float* partial_sums, std::int64_t parts, const Value& gradient) {
  const int adders = team_for(ceil_div(parts, parts_of_adder), 32);
  const std::int64_t size = gradient.numel();
  visit_f32_or_bf16(gradient.dtype, [&]<class T> {
    launch(queue, add_parts_kernel<T>, grid_of(ceil_div(size * adders, block_size)), block_size, partial_sums, parts,
           size, adders, gradient.data<T>());
  });
}

void convolution(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  if (convolve_if_thin(queue, op, inputs, outputs) || convolve_if_short(queue, op, inputs, outputs)) return;
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const ConvolutionProblem<T> problem(op, inputs, outputs);
    const Mode mode{queue.uses_tf32(inputs[0].dtype),
                    problem.x_channels % pack_size<T> == 0 && are_aligned(16, problem.x, problem.weight),
                    problem.y_channels % pack_size<T> == 0 && are_aligned(16, problem.y)};
    if (op.id == OpId::convolution) return convolve<T, false>(queue, problem, mode);
    if (op.id == OpId::transposed_convolution) return convolve<T, true>(queue, problem, mode);
    find_weight_gradient(queue, problem, mode, outputs[0]);
  });
}

}  // namespace kindling::detail::cuda
