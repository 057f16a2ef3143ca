// Direct convolution for one group whose patches are short, as in an image's first layer. A block gathers the patches
// of 128 pixels into shared memory, a pixel to a thread. Each thread then takes four pixels by four channels at a time.
// For the weight's gradient it holds those channels' sums for the whole patch, over all the tiles that its block takes.

#include "cuda/convolution.cuh"
#include "cuda/packs.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int threads = 128;
constexpr int warps = threads / 32;
constexpr int tile_pixels = threads;
constexpr int quad = 4;
constexpr int most_quads = 16;  ///< of channels, in a block
/// The convolution is built for two lengths of patch: 3 x 3 on one channel, and on three. The tensor cores are quicker
/// on more channels than `most_read`, and for the weight's gradient on all but the shortest patches.
constexpr int shortest = 9;
constexpr int longest = 27;
constexpr int most_read = 4;

using Quad = Pack<float, quad>;

template <class T>
struct Task {
  explicit Task(const ConvolutionProblem<T>& problem)
      : p(problem),
        down(p.down),
        across(p.across),
        pixels(p.y_pixels()),
        patch(static_cast<int>(p.patch)),
        channels(static_cast<int>(p.y_channels)),
        quads(team_for(ceil_div(channels, quad), most_quads)),
        in_packs(channels % quad == 0 && are_aligned(quad * sizeof(T), p.y)) {
    for (int i = 0; i < patch; ++i) {
      const int cell = i / static_cast<int>(p.x_channels);
      Tap& tap = taps[i];
      tap.row = cell / across.window * down.dilation;
      tap.column = cell % across.window * across.dilation;
      tap.offset = (std::int64_t{tap.row} * across.other + tap.column) * p.x_channels + i % p.x_channels;
    }
  }

  std::int64_t tiles() const { return ceil_div(pixels, tile_pixels); }
  unsigned spans() const { return static_cast<unsigned>(ceil_div(channels, quads * quad)); }
  /// The first of the four that this thread takes.
  __device__ int own_channel() const { return (blockIdx.y * quads + (threadIdx.x & (quads - 1))) * quad; }

  /// This thread's channels of a pixel of y, with zeros past the last.
  __device__ Pack<T, quad> load(std::int64_t pixel) const {
    const T* from = p.y + pixel * channels + own_channel();
    if (in_packs) return load_pack<quad>(from);
    Pack<T, quad> values;
#pragma unroll
    for (int c = 0; c < quad; ++c) values.at[c] = own_channel() + c < channels ? from[c] : T{};
    return values;
  }

  __device__ void store(std::int64_t pixel, const Pack<T, quad>& values) const {
    T* to = p.y + pixel * channels + own_channel();
    if (in_packs) return store_pack(to, values);
#pragma unroll
    for (int c = 0; c < quad; ++c) {
      if (own_channel() + c < channels) to[c] = values.at[c];
    }
  }

  /// Leaves zeros for the padding, and past the end of the patch or the pixels.
  template <int Taps>
  __device__ void gather(float (&windows)[Taps][tile_pixels], std::int64_t first_pixel) const {
    const auto [line, column] = across.by_own.divide(first_pixel + threadIdx.x);
    const auto [sample, row] = down.by_own.divide(line);
    const int top = down.origin(static_cast<int>(row));
    const int left = across.origin(static_cast<int>(column));
    const std::int64_t corner = ((sample * down.other + top) * across.other + left) * p.x_channels;
    float elements[Taps];
#pragma unroll
    for (int i = 0; i < Taps; ++i) {
      const bool exists = (sample < p.batch) & (i < patch) & (static_cast<unsigned>(top + taps[i].row) < down.other) &
                          (static_cast<unsigned>(left + taps[i].column) < across.other);
      elements[i] = exists ? float{p.x[corner + taps[i].offset]} : 0;
    }
#pragma unroll
    for (int i = 0; i < Taps; ++i) windows[i][threadIdx.x] = elements[i];
  }

  /// An element of a patch, as a displacement from the window's corner.
  struct Tap {
    std::int64_t offset;
    int row, column;
  };

  ConvolutionProblem<T> p;
  WindowAxis<false> down, across;
  std::int64_t pixels;
  int patch, channels, quads;
  bool in_packs;  ///< the pixels of y consist of whole, aligned quads
  Tap taps[longest] = {};
};

template <class T, int Taps>
__global__ void __launch_bounds__(threads) short_convolution_kernel(const __grid_constant__ Task<T> task) {
  __shared__ alignas(16) float windows[Taps][tile_pixels];
  __shared__ Quad weights[Taps][most_quads];
  const int channel = task.own_channel();
  const int column = threadIdx.x & (task.quads - 1);
  const int slices = threads / task.quads;
  const bool has_channels = channel < task.channels;
  const std::int64_t first_pixel = std::int64_t{blockIdx.x} * tile_pixels;

  Quad bias = {};
#pragma unroll
  for (int c = 0; c < quad; ++c) {
    if (task.p.bias && channel + c < task.channels) bias.at[c] = task.p.bias[channel + c];
  }
  task.gather(windows, first_pixel);
  for (int tap = threadIdx.x / task.quads; tap < Taps; tap += slices) {
#pragma unroll
    for (int c = 0; c < quad; ++c) {
      const bool exists = channel + c < task.channels && tap < task.patch;
      weights[tap][column].at[c] = exists ? float{task.p.weight[std::int64_t{channel + c} * task.patch + tap]} : 0;
    }
  }
  __syncthreads();

#pragma unroll 1
  for (int pixel = threadIdx.x / task.quads * quad; has_channels && pixel < tile_pixels; pixel += slices * quad) {
    Quad sums[quad] = {bias, bias, bias, bias};
#pragma unroll
    for (int tap = 0; tap < Taps; ++tap) {
      const Quad x = load_pack<quad>(&windows[tap][pixel]);
      const Quad weight = weights[tap][column];
#pragma unroll
      for (int i = 0; i < quad * quad; ++i)
        sums[i / quad].at[i % quad] = fmaf(x.at[i / quad], weight.at[i % quad], sums[i / quad].at[i % quad]);
    }
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      const std::int64_t at = first_pixel + pixel + i;
      if (at < task.pixels) task.store(at, narrowed<T>(sums[i]));
    }
  }
}

/// A block's first index is its part of the tiles.
template <class T>
__global__ void __launch_bounds__(threads)
    short_weight_gradient_kernel(const __grid_constant__ Task<T> task, float* partial_sums) {
  constexpr int taps = shortest;
  constexpr int in_flight = 2;  // runs of four pixels
  __shared__ alignas(16) float windows[taps][tile_pixels];
  __shared__ float of_warps[warps][most_quads * quad][taps];
  const int channel = task.own_channel();
  const int stride = threads / task.quads * quad;

  float sums[quad][taps] = {};
#pragma unroll 1
  for (std::int64_t first_pixel = std::int64_t{blockIdx.x} * tile_pixels; first_pixel < task.pixels;
       first_pixel += std::int64_t{gridDim.x} * tile_pixels) {
    Pack<T, quad> gradients[in_flight][quad];
    const auto fetch = [&](int pixel) {
#pragma unroll
      for (int i = 0; i < in_flight * quad; ++i) {
        const int local = pixel + i / quad * stride + i % quad;
        const bool exists = channel < task.channels && local < tile_pixels && first_pixel + local < task.pixels;
        gradients[i / quad][i % quad] = exists ? task.load(first_pixel + local) : Pack<T, quad>{};
      }
    };
    const int own_pixel = threadIdx.x / task.quads * quad;
    fetch(own_pixel);
    __syncthreads();
    task.gather(windows, first_pixel);
    __syncthreads();
#pragma unroll 1
    for (int pixel = own_pixel; pixel < tile_pixels; pixel += in_flight * stride) {
      if (pixel != own_pixel) fetch(pixel);
#pragma unroll
      for (int run = 0; run < in_flight; ++run) {
        if (pixel + run * stride >= tile_pixels) break;
#pragma unroll
        for (int tap = 0; tap < taps; ++tap) {
          const Quad x = load_pack<quad>(&windows[tap][pixel + run * stride]);
#pragma unroll
          for (int i = 0; i < quad * quad; ++i)
            sums[i % quad][tap] = fmaf(gradients[run][i / quad].at[i % quad], x.at[i / quad], sums[i % quad][tap]);
        }
      }
    }
  }

#pragma unroll 1
  for (int reach = task.quads; reach < 32; reach *= 2) {
#pragma unroll
    for (int i = 0; i < quad * taps; ++i)
      sums[i / taps][i % taps] += __shfl_xor_sync(~0U, sums[i / taps][i % taps], reach);
  }
  if (const int lane = threadIdx.x % 32; lane < task.quads) {
#pragma unroll
    for (int i = 0; i < quad * taps; ++i)
      of_warps[threadIdx.x / 32][lane * quad + i / taps][i % taps] = sums[i / taps][i % taps];
  }
  __syncthreads();
  const int first_channel = blockIdx.y * task.quads * quad;
  float* out = partial_sums + (std::int64_t{blockIdx.x} * task.channels + first_channel) * task.patch;
  for (int i = threadIdx.x; i < min(task.quads * quad, task.channels - first_channel) * taps; i += threads) {
    float sum = 0;
    for (const auto& of_warp : of_warps) sum += of_warp[i / taps][i % taps];
    if (i % taps < task.patch) out[i / taps * task.patch + i % taps] = sum;
  }
}

template <class T>
void convolve(Queue& queue, const Task<T>& task) {
  const auto kernel =
      task.patch <= shortest ? short_convolution_kernel<T, shortest> : short_convolution_kernel<T, longest>;
  launch(queue, kernel, {grid_of(task.tiles()), task.spans()}, threads, task);
}

template <class T>
void find_weight_gradient(Queue& queue, const Task<T>& task, const Value& out) {
  const std::int64_t parts = std::min(task.tiles(), ceil_div(3 * queue.multiprocessors, task.spans()));
  auto* partial_sums = queue.scratch<float>(parts * out.numel());
  launch(queue, short_weight_gradient_kernel<T>, {grid_of(parts), task.spans()}, threads, task, partial_sums);
  add_parts(queue, partial_sums, parts, out);
}

}  // namespace

bool convolve_if_short(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  constexpr std::int64_t most_channels = 1 << 16;
  if (op.id == OpId::transposed_convolution) return false;
  const bool is_forward = op.id == OpId::convolution;
  bool is_short = false;
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const ConvolutionProblem<T> p(op, inputs, outputs);
    is_short = p.groups == 1 && p.x_channels <= most_read && p.patch <= (is_forward ? longest : shortest) &&
               p.y_channels <= most_channels;
    if (is_short) is_forward ? convolve(queue, Task<T>(p)) : find_weight_gradient(queue, Task<T>(p), outputs[0]);
  });
  return is_short;
}

}  // namespace kindling::detail::cuda
