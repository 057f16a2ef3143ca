// Convolution as a matrix product whose left factor, the windows, is gathered into shared memory a tile at a time. For
// the op and its transpose a block writes 64 pixels by a span of channels. For the weight's gradient it writes 64
// elements of the patch by a span of channels, summed over its part of the pixels, and a second kernel adds up the
// parts in order. Positions along an axis are 32-bit, as the front end makes sure.

#include "src/convolution.hpp"

#include "cuda/tiles.cuh"

namespace kindling::detail::cuda {
namespace {

/// An axis as the pixels that are written see it. They look into x, or for the transpose into y.
template <bool Transposed>
struct Axis {
  explicit Axis(const attr::Slide& slide)
      : own(static_cast<int>(Transposed ? slide.size : slide.count)),
        other(static_cast<int>(Transposed ? slide.count : slide.size)),
        window(static_cast<int>(slide.window)),
        step(static_cast<int>(slide.step)),
        dilation(static_cast<int>(slide.dilation)),
        padding(static_cast<int>(slide.padding)) {}

  __device__ int origin(int position) const { return Transposed ? position + padding : position * step - padding; }

  /// The position in the other image that `cell` joins to `origin`; negative if there is none.
  __device__ int source(int origin, int cell) const {
    int position = Transposed ? origin - cell * dilation : origin + cell * dilation;
    if (Transposed && step > 1) position = position % step == 0 ? position / step : -1;
    return position < other ? position : -1;
  }

  int own, other, window, step, dilation, padding;
};

/// A pixel's image, as the number of its first pixel, and its origins on both axes. A pixel beyond the last has none.
struct Anchor {
  std::int64_t image;
  int top, left;
};

/// One element of a patch; beyond the last, `channel` is null.
template <class T>
struct Tap {
  const T* channel;
  int row, column;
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
        pixel_stride(channels * p.groups) {}

  __device__ Anchor anchor(std::int64_t pixel) const {
    const std::int64_t line = pixel / across.own;
    return {pixel < pixels ? line / down.own * down.other * across.other : -1,
            down.origin(static_cast<int>(line % down.own)), across.origin(static_cast<int>(pixel % across.own))};
  }

  __device__ Tap<T> tap(std::int64_t group, int element) const {
    const int cell = element / channels;
    return {element < depth ? image + group * channels + element % channels : nullptr, cell / across.window,
            cell % across.window};
  }

  __device__ T operator()(const Anchor& anchor, const Tap<T>& tap) const {
    const int row = down.source(anchor.top, tap.row);
    const int column = across.source(anchor.left, tap.column);
    if (!tap.channel || anchor.image < 0 || (row | column) < 0) return T{};
    return tap.channel[(anchor.image + std::int64_t{row} * across.other + column) * pixel_stride];
  }

  Axis<Transposed> down, across;
  const T* image;
  std::int64_t pixels;
  int channels, depth;
  std::int64_t pixel_stride;
};

/// Fills a tile with `element(row)`, which for each thread is of one column: `threadIdx.x % span`.
template <class T, int Rows, class F>
__device__ void stage(Tile<T, Rows>& tile, F element) {
  constexpr int rows_at_a_time = tile_threads / span<T>;
  constexpr int in_flight = 8;
#pragma unroll 1
  for (int first = threadIdx.x / span<T>; first < Rows; first += in_flight * rows_at_a_time) {
    T loaded[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) loaded[i] = element(first + i * rows_at_a_time);
#pragma unroll
    for (int i = 0; i < in_flight; ++i) tile[first + i * rows_at_a_time][threadIdx.x % span<T>] = loaded[i];
  }
}

template <class T, bool Transposed>
__global__ void __launch_bounds__(tile_threads)
    convolution_kernel(const __grid_constant__ ConvolutionProblem<T> p,
                       const __grid_constant__ Patches<T, Transposed> patches, int spans, bool in_tf32) {
  __shared__ Tile<T> windows;
  __shared__ SquareTile<T> weights;
  __shared__ Anchor anchors[tile_rows];
  const std::int64_t channels = Transposed ? p.x_channels : p.y_channels;
  const std::int64_t channel = blockIdx.x % spans * span<T>;
  const std::int64_t group = blockIdx.x / spans % p.groups;
  const std::int64_t pixel = blockIdx.x / spans / p.groups * tile_rows;
  const T* weight = p.weight + group * p.y_channels * p.patch;
  const int column = threadIdx.x % span<T>;
  if (threadIdx.x < tile_rows) anchors[threadIdx.x] = patches.anchor(pixel + threadIdx.x);

  TileSums<T> sums;
  for (int element = 0; element < patches.depth; element += span<T>) {
    const Tap<T> tap = patches.tap(group, element + column);
    __syncthreads();
    stage(windows, [&](int row) { return patches(anchors[row], tap); });
    stage(weights, [&](int row) {
      const int k = element + (Transposed ? row : column);
      const std::int64_t own = channel + (Transposed ? column : row);
      if (k >= patches.depth || own >= channels) return T{};
      return weight[Transposed ? k % patches.channels * p.patch + k / patches.channels * channels + own
                               : own * p.patch + k];
    });
    __syncthreads();
    sums.template add_product<Transposed ? Along::depth : Along::columns>(windows, weights, in_tf32);
  }

  T* out = Transposed ? p.x : p.y;
  sums.for_each([&](int half, int offset, float sum) {
    const std::int64_t row = pixel + sums.row(half);
    const std::int64_t at = group * channels + channel + offset;
    if (row >= patches.pixels || channel + offset >= channels) return;
    out[row * p.groups * channels + at] = T(p.bias ? sum + p.bias[at] : sum);
  });
}

/// How the weight's gradient is shared out.
struct Shares {
  int tiles, spans;
  std::int64_t pixels;  ///< of one part: a multiple of the span
  std::int64_t size;    ///< of the weight
  float* partial_sums;
};

template <class T>
__global__ void __launch_bounds__(tile_threads)
    weight_gradient_kernel(const __grid_constant__ ConvolutionProblem<T> p,
                           const __grid_constant__ Patches<T, false> patches, Shares shares, bool in_tf32) {
  __shared__ Tile<T> windows;
  __shared__ SquareTile<T> gradients;
  __shared__ Anchor anchors[span<T>];
  const int element = blockIdx.x % shares.tiles * tile_rows;
  const std::int64_t channel = blockIdx.x / shares.tiles % shares.spans * span<T>;
  const std::int64_t group = blockIdx.x / shares.tiles / shares.spans;
  const std::int64_t end = min((blockIdx.y + 1) * shares.pixels, patches.pixels);
  const Tap<T> tap = patches.tap(group, element + threadIdx.x % tile_rows);
  const std::int64_t own = channel + threadIdx.x % span<T>;

  TileSums<T> sums;
  for (std::int64_t pixel = blockIdx.y * shares.pixels; pixel < end; pixel += span<T>) {
    if (threadIdx.x < span<T>) anchors[threadIdx.x] = patches.anchor(pixel + threadIdx.x);
    __syncthreads();
    T loaded[span<T> / 2];
#pragma unroll
    for (int i = 0; i < span<T> / 2; ++i) loaded[i] = patches(anchors[2 * i + threadIdx.x / tile_rows], tap);
    stage(gradients, [&](int row) {
      const bool exists = pixel + row < end && own < p.y_channels;
      return exists ? p.y[((pixel + row) * p.groups + group) * p.y_channels + own] : T{};
    });
#pragma unroll
    for (int i = 0; i < span<T> / 2; ++i) windows[threadIdx.x % tile_rows][2 * i + threadIdx.x / tile_rows] = loaded[i];
    __syncthreads();
    sums.template add_product<Along::depth>(windows, gradients, in_tf32);
  }

  float* out = shares.partial_sums + blockIdx.y * shares.size + (group * p.y_channels + channel) * p.patch + element;
  sums.for_each([&](int half, int column, float sum) {
    const int row = sums.row(half);
    if (element + row < p.patch && channel + column < p.y_channels) out[column * p.patch + row] = sum;
  });
}

constexpr int adders = 8;

/// A few neighbouring threads add up the parts of each element.
template <class T>
__global__ void add_parts_kernel(T* weight, Shares shares, std::int64_t parts) {
  const std::int64_t i = thread_number() / adders;
  float sum = 0;
#pragma unroll 4
  for (std::int64_t part = threadIdx.x % adders; i < shares.size && part < parts; part += adders)
    sum += shares.partial_sums[part * shares.size + i];
  sum = sum_over_team(sum, adders);
  if (i < shares.size && threadIdx.x % adders == 0) weight[i] = T(sum);
}

template <class T, bool Transposed>
void convolve(const Queue& queue, const ConvolutionProblem<T>& p, bool in_tf32) {
  const Patches<T, Transposed> patches(p);
  const std::int64_t spans = ceil_div(Transposed ? p.x_channels : p.y_channels, span<T>);
  launch(queue, convolution_kernel<T, Transposed>, grid_of(ceil_div(patches.pixels, tile_rows) * p.groups * spans),
         tile_threads, p, patches, static_cast<int>(spans), in_tf32);
}

template <class T>
void find_weight_gradient(Queue& queue, const ConvolutionProblem<T>& p, bool in_tf32) {
  const std::int64_t tiles = ceil_div(p.patch, tile_rows);
  const std::int64_t spans = ceil_div(p.y_channels, span<T>);
  const std::int64_t blocks = tiles * spans * p.groups;
  const std::int64_t steps = ceil_div(p.y_pixels(), span<T>);
  const std::int64_t pixels =
      span<T> * std::max<std::int64_t>(ceil_div(steps, ceil_div(4 * queue.multiprocessors, blocks)), 2);
  const std::int64_t parts = ceil_div(p.y_pixels(), pixels);
  const std::int64_t size = p.groups * p.y_channels * p.patch;
  const Shares shares{static_cast<int>(tiles), static_cast<int>(spans), pixels, size,
                      queue.scratch<float>(parts * size)};
  launch(queue, weight_gradient_kernel<T>, {grid_of(blocks), static_cast<unsigned>(parts)}, tile_threads, p,
         Patches<T, false>(p), shares, in_tf32);
  launch(queue, add_parts_kernel<T>, grid_of(ceil_div(size * adders, block_size)), block_size, p.weight, shares, parts);
}

}  // namespace

void convolution(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const bool in_tf32 = queue.uses_tf32(inputs[0].dtype);
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const ConvolutionProblem<T> problem(op, inputs, outputs);
    if (op.id == OpId::convolution) return convolve<T, false>(queue, problem, in_tf32);
    if (op.id == OpId::transposed_convolution) return convolve<T, true>(queue, problem, in_tf32);
    find_weight_gradient(queue, problem, in_tf32);
  });
}

}  // namespace kindling::detail::cuda
