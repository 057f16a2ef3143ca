// Repeated indices must give the CPU's result to the bit, so no two threads ever write one float. A short line is
// walked by one thread. A long one has its indices sorted, once for all the lines that share them, and then the first
// of each run of equal indices does the work of the run. An f32 sum into few places by one line of indices, such as a
// small embedding's gradient, needs no sort: a block for each place searches the line. Only integer sums, whose order
// cannot matter, use atomics.

#include "cuda/launch.cuh"
#include "cuda/sort.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr std::int64_t longest_walked = 32;

template <class T>
struct Scatter {
  /// `offsets` are those of the line in the index, the source and the output.
  __device__ void put(const std::int64_t* offsets, std::int64_t position) const {
    T& to = target(offsets, position);
    const T from = source[offsets[1] + position * source_stride];
    if constexpr (scalar::is_half<T>) {
      to = from;
    } else {
      to = adds ? scalar::add(to, from) : from;
    }
  }
  __device__ T& target(const std::int64_t* offsets, std::int64_t position) const {
    return out[offsets[2] + index[offsets[0] + position * index_stride] * out_stride];
  }

  const std::int64_t* index;
  const T* source;
  T* out;
  std::int64_t index_stride, source_stride, out_stride, length;
  bool adds;
  const int* guard;
};

template <class T>
struct WalkLines {
  __device__ void operator()(std::int64_t line) const {
    if (is_suppressed(scatter.guard)) return;
    std::int64_t offsets[3];
    lines.locate(line, offsets);
    for (std::int64_t position = 0; position < scatter.length; ++position) scatter.put(offsets, position);
  }

  Scatter<T> scatter;
  IndexSpace<3> lines;
};

template <class T>
struct WalkRuns {
  __device__ void operator()(std::int64_t i) const {
    if (is_suppressed(scatter.guard)) return;
    std::int64_t offsets[5];
    elements.locate(i, offsets);
    std::int64_t rank = offsets[3];
    if constexpr (Integer<T> && sizeof(T) >= 4) {
      if (!sorted) {
        using Word = scalar::Wrapping<T>;
        atomicAdd(reinterpret_cast<Word*>(&scatter.target(offsets, rank)),
                  static_cast<Word>(scatter.source[offsets[1] + rank * scatter.source_stride]));
        return;
      }
    }
    const Candidate* line = sorted + offsets[4] * scatter.length;
    const std::uint64_t key = line[rank].merit;
    // A sum is done by the first of its run, and a plain write by the last.
    const std::int64_t beside = scatter.adds ? rank - 1 : rank + 1;
    if (beside >= 0 && beside < scatter.length && line[beside].merit == key) return;
    for (; rank < scatter.length && line[rank].merit == key; ++rank) scatter.put(offsets, line[rank].position);
  }

  Scatter<T> scatter;
  IndexSpace<5> elements;  ///< the three lines' offsets, the position along the line, and the number of its sorted line
  const Candidate* sorted;
};

constexpr int searchers = 128;
constexpr int searched_by_each = 16;
constexpr int searched_at_a_time = searchers * searched_by_each;
constexpr std::int64_t most_searched = std::int64_t{1} << 25;  ///< by all the blocks together

/// Lists in order which of the next positions of the line hold `place`, counted from `first`, and gives their number.
__device__ int search(const Scatter<float>& scatter, std::int64_t first, std::int64_t place, int* found) {
  __shared__ int counts[searchers / 32];
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int own = warp * 32 * searched_by_each + lane;
  std::int64_t indices[searched_by_each];
#pragma unroll
  for (int i = 0; i < searched_by_each; ++i) {
    const std::int64_t position = first + own + 32 * i;
    indices[i] = position < scatter.length ? scatter.index[position * scatter.index_stride] : -1;
  }
  int count = 0;
#pragma unroll
  for (const std::int64_t index : indices) count += __popc(__ballot_sync(~0U, index == place));
  if (lane == 0) counts[warp] = count;
  __syncthreads();
  int before = 0;
  int total = 0;
  for (int other = 0; other < searchers / 32; ++other) {
    if (other == warp) before = total;
    total += counts[other];
  }
#pragma unroll
  for (int i = 0; i < searched_by_each; ++i) {
    const unsigned hits = __ballot_sync(~0U, indices[i] == place);
    if (indices[i] == place) found[before + __popc(hits & ((1U << lane) - 1))] = own + 32 * i;
    before += __popc(hits);
  }
  __syncthreads();
  return total;
}

/// A thread adds up what goes to one place of one line.
__global__ void __launch_bounds__(searchers)
    collect_kernel(const __grid_constant__ Scatter<float> scatter, const __grid_constant__ IndexSpace<3> lines) {
  constexpr int in_flight = 20;
  __shared__ int found[searched_at_a_time];
  const std::int64_t line = thread_number();
  std::int64_t offsets[3];
  lines.locate(min(line, lines.count - 1), offsets);
  float* target = scatter.out + offsets[2] + blockIdx.y * scatter.out_stride;
  float sum = line < lines.count ? *target : 0;
  for (std::int64_t first = 0; first < scatter.length; first += searched_at_a_time) {
    const int count = search(scatter, first, blockIdx.y, found);
    const float* source = scatter.source + offsets[1] + first * scatter.source_stride;
    for (int done = 0; done < count; done += in_flight) {
      float terms[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) terms[i] = source[found[min(done + i, count - 1)] * scatter.source_stride];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) sum = done + i < count ? sum + terms[i] : sum;
    }
  }
  if (line < lines.count && !is_suppressed(scatter.guard)) *target = sum;
}

/// The index with the axes that it was expanded over, but for `axis`, back at size 1.
Value distinct_lines(Value index, int axis) {
  for (int other = 0; other < index.rank(); ++other) {
    if (other != axis && index.strides[other] == 0) index.shape[other] = 1;
  }
  return index;
}

}  // namespace

void scatter(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& index = inputs[1];
  const Value& source = inputs[2];
  const Value& out = outputs[0];
  const int axis = op.get<attr::Along>().axis;
  const std::int64_t length = index.shape[axis];
  const bool adds = op.id == OpId::scatter_add;
  const auto across = [axis](const Value& x) { return with_size(x.strides, axis, 0); };

  visit_dtype(out.dtype, [&]<class T> {
    const Scatter<T> scatter{index.data<std::int64_t>(),  source.data<T>(),  out.data<T>(), index.strides[axis],
                             source.strides[axis],        out.strides[axis], length,        adds,
                             queue.guard(op.writes_state)};
    const IndexSpace<3> lines(with_size(index.shape, axis, 1), {index.strides, source.strides, out.strides});
    if (length <= longest_walked) return for_each(queue, lines.count, WalkLines<T>{scatter, lines});
    const Value distinct = distinct_lines(index, axis);
    if constexpr (scalar::is_same<T, float>) {
      const std::int64_t across = ceil_div(lines.count, searchers);
      const std::int64_t places = out.shape[axis];
      if (adds && distinct.numel() == length &&
          across * places <= most_searched / std::max<std::int64_t>(length, searched_at_a_time))
        return launch(queue, collect_kernel, {grid_of(across), grid_of(places)}, searchers, scatter, lines);
    }
    const Layout numbering = Layout::dense(with_size(distinct.shape, axis, 1), DType::i64);
    const Strides along = with_size(repeated(index.rank(), 0), axis, 1);
    const IndexSpace<5> elements(
        index.shape, {across(index), across(source), across(out), along, broadcast_strides(numbering, index.shape)});
    const bool is_atomic = adds && Integer<T> && sizeof(T) >= 4;
    const Candidate* sorted = is_atomic ? nullptr : sort_lines(queue, distinct, Lines(distinct, distinct, axis), false);
    for_each(queue, elements.count, WalkRuns<T>{scatter, elements, sorted});
  });
}

}  // namespace kindling::detail::cuda
