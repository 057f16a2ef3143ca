// Direct convolution, for many groups of few channels, as in a depthwise layer. Neighbouring threads take neighbouring
// channels. For the op and its transpose a thread writes eight pixels of a line. For the weight's gradient it holds
// nine elements of a patch, and adds up its share of the stretches into which the lines are cut.

#include "cuda/convolution.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int run_length = 8;
constexpr int held_taps = 9;
constexpr int stretch_length = 32;

/// The lines of the image that is written, or for the weight's gradient of y, cut into pieces.
template <class T, bool Transposed>
struct Pieces {
  /// Its line is numbered through all the samples, and `image` is where its sample's group starts in the other image.
  struct Piece {
    std::int64_t line;
    const T* image;
    int top, first_column;
  };

  Pieces(const ConvolutionProblem<T>& p, int length)
      : down(p.down),
        across(p.across),
        source(Transposed ? p.y : p.x),
        length(length),
        written(static_cast<int>(Transposed ? p.x_channels : p.y_channels)),
        read(static_cast<int>(Transposed ? p.y_channels : p.x_channels)),
        channels(static_cast<int>(written * p.groups)),
        pixel_stride(static_cast<int>(read * p.groups)),
        count(p.batch * down.own * ceil_div(across.own, length)),
        by_pieces(ceil_div(across.own, length)),
        by_written(written) {}

  __device__ Piece find(std::int64_t number, int group) const {
    const auto [line, piece] = by_pieces.divide(number);
    const auto [sample, row] = down.by_own.divide(line);
    return {line, line_of(source + group * read, sample * down.other), down.origin(static_cast<int>(row)),
            static_cast<int>(piece) * length};
  }

  __device__ const T* line_of(const T* image, std::int64_t row) const {
    return image + row * across.other * pixel_stride;
  }
  /// 0 for a negative column.
  __device__ float element(const T* line, int column) const {
    return column >= 0 ? float{line[std::int64_t{column} * pixel_stride]} : 0;
  }

  WindowAxis<Transposed> down, across;
  const T* source;
  int length;
  int written, read;  ///< channels of one group
  int channels, pixel_stride;
  std::int64_t count;
  Divisor by_pieces, by_written;
};

template <class T, bool Transposed>
struct Convolve {
  __device__ void operator()(std::int64_t i) const {
    const auto [number, channel] = by_channels.divide(i);
    const auto [group, own] = pieces.by_written.divide(static_cast<int>(channel));
    const auto piece = pieces.find(number, group);
    const auto& across = pieces.across;
    const int patch = p.patch;
    const T* weight = p.weight + (Transposed ? group * pieces.read * patch + own : channel * patch);

    float sums[run_length];
    int origins[run_length];
#pragma unroll
    for (int j = 0; j < run_length; ++j) {
      sums[j] = p.bias ? float{p.bias[channel]} : 0;
      origins[j] = across.origin(min(piece.first_column + j, across.own - 1));
    }
    pieces.down.for_each_source(piece.top, [&](int row, int cell_row) {
      const T* line = pieces.line_of(piece.image, row);
#pragma unroll 1
      for (int other = 0; other < pieces.read; ++other) {
#pragma unroll 3
        for (int cell_column = 0; cell_column < across.window; ++cell_column) {
          const int cell = cell_row * across.window + cell_column;
          const float factor = weight[Transposed ? other * patch + cell * pieces.written : cell * pieces.read + other];
#pragma unroll
          for (int j = 0; j < run_length; ++j)
            sums[j] = fmaf(factor, pieces.element(line + other, across.source(origins[j], cell_column)), sums[j]);
        }
      }
    });

    T* out = (Transposed ? p.x : p.y) + (piece.line * across.own + piece.first_column) * pieces.channels + channel;
#pragma unroll
    for (int j = 0; j < run_length; ++j, out += pieces.channels) {
      if (piece.first_column + j < across.own) *out = T(sums[j]);
    }
  }

  ConvolutionProblem<T> p;
  Pieces<T, Transposed> pieces;
  Divisor by_channels;
};

/// A block has `abreast` channels. Its second index is its part of the stretches.
template <class T>
__global__ void __launch_bounds__(block_size)
    weight_gradient_kernel(const __grid_constant__ ConvolutionProblem<T> p,
                           const __grid_constant__ Pieces<T, false> pieces, int abreast, float* partial_sums) {
  __shared__ float of_threads[held_taps][block_size];
  const int patch = p.patch;
  const int chunks = (patch + held_taps - 1) / held_taps;
  const int first_tap = blockIdx.x % chunks * held_taps;
  const int channel = blockIdx.x / chunks * abreast + threadIdx.x % abreast;
  const int slices = block_size / abreast;
  const int group = pieces.by_written.divide(channel).quotient;
  const auto& across = pieces.across;

  float sums[held_taps] = {};
  for (std::int64_t number = blockIdx.y * slices + threadIdx.x / abreast;
       number < pieces.count && channel < pieces.channels; number += gridDim.y * slices) {
    const auto piece = pieces.find(number, group);
    const T* lines[held_taps];
    int cell_columns[held_taps];
    int other = first_tap % pieces.read;
    int cell_column = first_tap / pieces.read % across.window;
    int cell_row = first_tap / pieces.read / across.window;
#pragma unroll
    for (int i = 0; i < held_taps; ++i) {
      const int row = cell_row < pieces.down.window ? pieces.down.source(piece.top, cell_row) : -1;
      lines[i] = row < 0 ? nullptr : pieces.line_of(piece.image, row) + other;
      cell_columns[i] = cell_column;
      if (++other < pieces.read) continue;
      other = 0;
      if (++cell_column < across.window) continue;
      cell_column = 0;
      ++cell_row;
    }
    const T* gradient = p.y + piece.line * across.own * pieces.channels + channel;
    const int end = min(piece.first_column + stretch_length, across.own);
#pragma unroll 4
    for (int column = piece.first_column; column < end; ++column) {
      const float g = gradient[std::int64_t{column} * pieces.channels];
#pragma unroll
      for (int i = 0; i < held_taps; ++i) {
        const int source = across.source(across.origin(column), cell_columns[i]);
        sums[i] = fmaf(g, pieces.element(lines[i], lines[i] ? source : -1), sums[i]);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < held_taps; ++i) of_threads[i][threadIdx.x] = sums[i];
  __syncthreads();
  for (int i = threadIdx.x / abreast; i < min(held_taps, patch - first_tap) && channel < pieces.channels; i += slices) {
    float sum = 0;
    for (int thread = threadIdx.x % abreast; thread < block_size; thread += abreast) sum += of_threads[i][thread];
    partial_sums[(std::int64_t{blockIdx.y} * pieces.channels + channel) * patch + first_tap + i] = sum;
  }
}

template <class T, bool Transposed>
void convolve(const Queue& queue, const ConvolutionProblem<T>& p) {
  const Pieces<T, Transposed> pieces(p, run_length);
  for_each(queue, pieces.count * pieces.channels, Convolve<T, Transposed>{p, pieces, Divisor(pieces.channels)});
}

template <class T>
void find_weight_gradient(Queue& queue, const ConvolutionProblem<T>& p, const Value& gradient) {
  const Pieces<T, false> pieces(p, stretch_length);
  const int abreast = team_for(pieces.channels, 32);
  const std::int64_t blocks = ceil_div(pieces.channels, abreast) * ceil_div(p.patch, held_taps);
  const std::int64_t parts =
      std::min(ceil_div(pieces.count, block_size / abreast), ceil_div(4 * queue.multiprocessors, blocks));
  auto* partial_sums = queue.scratch<float>(parts * gradient.numel());
  launch(queue, weight_gradient_kernel<T>, {grid_of(blocks), grid_of(parts)}, block_size, p, pieces, abreast,
         partial_sums);
  add_parts(queue, partial_sums, parts, gradient);
}

}  // namespace

bool convolve_if_thin(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  bool is_thin = false;
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const ConvolutionProblem<T> p(op, inputs, outputs);
    const std::int64_t read = op.id == OpId::transposed_convolution ? p.y_channels : p.x_channels;
    is_thin = p.groups >= 4 && read <= 4;
    if (!is_thin) return;
    if (op.id == OpId::convolution) return convolve<T, false>(queue, p);
    if (op.id == OpId::transposed_convolution) return convolve<T, true>(queue, p);
    find_weight_gradient(queue, p, outputs[0]);
  });
  return is_thin;
}

}  // namespace kindling::detail::cuda
