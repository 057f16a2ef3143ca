// Attention that never stores its scores. A block owns 64 tokens of one head, and the tokens of the other side stream
// past it a span at a time, the next arriving while this one is multiplied. The result's softmax is rescaled as it
// goes. For the gradient, some blocks own queries and others own keys, and both compute the weights again, so no two
// blocks add to one sum. A block writes one span of features, so heads wider than that repeat the scores, and wait for
// their tiles.

#include "src/attention.hpp"

#include "cuda/tiles.cuh"

namespace kindling::detail::cuda {
namespace {

/// The blocks for one side of a head. Those of a head follow each other, so that they find its tokens in the cache.
struct Side {
  __host__ __device__ unsigned blocks() const { return tiles * spans; }

  unsigned tiles, spans;
};

/// Where in its head a block works.
template <class T>
struct Place {
  __device__ Place(Side side, unsigned block, bool from_the_end)
      : token(std::int64_t{from_the_end ? side.tiles - 1 - block / side.spans : block / side.spans} * tile_rows),
        feature(std::int64_t{block % side.spans} * span<T>) {}

  std::int64_t token, feature;
};

/// What a launch may assume.
struct Mode {
  bool in_tf32;
  bool in_packs;  ///< the tokens consist of whole, aligned packs
  bool is_wide;   ///< than a span
  bool has_masks;
};

/// The commonest mode has kernels of its own, which are much shorter.
template <bool IsPlain>
__device__ Mode known(Mode mode) {
  return IsPlain ? Mode{true, true, false, false} : mode;
}

template <class T>
__device__ Corner<T> corner(const Tokens<T>& x, std::int64_t token, std::int64_t feature) {
  return {x[token] + feature, x.stride, x.count - token, x.width - feature};
}

/// The pairs of a tile of queries and a tile of keys. The rows of their sums are the keys if `OwnsKeys`.
template <class T, bool OwnsKeys>
struct Pairs {
  using Sums = TileSums<T>;

  __device__ Pairs(const AttentionHead<T>& head, std::int64_t own, std::int64_t passing, Mode mode) {
    const auto clipped = Corner<T>::clipped;
    const std::int64_t query = OwnsKeys ? passing : own;
    const std::int64_t key = OwnsKeys ? own : passing;
    const int columns = clipped((OwnsKeys ? head.q.count : head.k.count) - passing);
    const int rows = clipped((OwnsKeys ? head.k.count : head.q.count) - own);
    const int lead = head.causal ? clipped(query - key) : tile_rows;
    are_all_open = columns >= span<T> && lead >= (OwnsKeys ? tile_rows : span<T>) && !mode.has_masks;
    if (are_all_open) return;
    for (int half = 0; half < 2; ++half) {
      const int row = Sums::row(half);
      if (row < rows)
        open |= Sums::between(half, OwnsKeys ? row - lead : 0, OwnsKeys ? columns : min(columns, row + lead + 1));
    }
    const auto within = [&](const HeadMask& mask) {
      if (!mode.has_masks || !mask.data) return open;
      return Sums::filter(open, [&](int row, int column) {
        return mask(query + (OwnsKeys ? column : row), key + (OwnsKeys ? row : column));
      });
    };
    open = within(head.allowed);
    kept = within(head.kept);
  }

  bool are_all_open;               ///< and kept, in the rows that exist
  typename Sums::Choice open = 0;  ///< unless they all are
  typename Sums::Choice kept = 0;  ///< open and not dropped, likewise
};

/// Scores in bf16, and so its notes, are in base 2, where the exponential is one instruction. Its error is far below
/// bf16's.
template <class T>
__device__ float scale_of(const AttentionHead<T>& head) {
  return sizeof(T) == 4 ? head.scale : head.scale * 1.442695041F;
}

template <class T>
__device__ float exponential(float x) {
  if constexpr (sizeof(T) == 4) return expf(x);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

template <class T, bool IsPlain>
__global__ void __launch_bounds__(tile_threads, 4)
    attention_kernel(const __grid_constant__ AttentionProblem<T> problem, Side side, Mode mode) {
  __shared__ Tile<T> queries;
  __shared__ SquareTile<T> keys[2], values[2];
  mode = known<IsPlain>(mode);
  const Place<T> place(side, blockIdx.x % side.blocks(), true);  // Causal tiles with the most work start first.
  const AttentionHead<T> head = problem.head(blockIdx.x / side.blocks());
  const std::int64_t end = head.keys_before(place.token + tile_rows);

  TileSums<T> result;
  float largest[2] = {-HUGE_VALF, -HUGE_VALF};
  float total[2] = {};
  const auto origin = [&](int half) { return largest[half] == -HUGE_VALF ? 0 : largest[half]; };
  const auto fetch = [&](int buffer, std::int64_t key) {
    if (!mode.is_wide) stage(keys[buffer], mode.in_packs, corner(head.k, key, 0));
    stage(values[buffer], mode.in_packs, corner(head.v, key, place.feature));
  };
  if (!mode.is_wide) stage(queries, mode.in_packs, corner(head.q, place.token, 0));
  fetch(0, 0);
  int now = 0;
  for (std::int64_t key = 0; key < end; key += span<T>, now = 1 - now) {
    finish_staging();
    if (key + span<T> < end) fetch(1 - now, key + span<T>);

    TileSums<T> scores;
    for (std::int64_t feature = 0; feature < (mode.is_wide ? head.k.width : 1); feature += span<T>) {
      if (mode.is_wide) {
        __syncthreads();
        stage(queries, mode.in_packs, corner(head.q, place.token, feature));
        stage(keys[now], mode.in_packs, corner(head.k, key, feature));
        finish_staging();
      }
      scores.template add_product<Along::columns>(queries, keys[now], mode.in_tf32);
    }

    const Pairs<T, false> pairs(head, place.token, key, mode);
    const float before[] = {largest[0], largest[1]};
    scores.for_each([&](int, int, float& score) { score = __fmul_rn(score, scale_of(head)); });
    if (!pairs.are_all_open) scores.fill_all_but(pairs.open, -HUGE_VALF);
    scores.for_each([&](int half, int, float score) { largest[half] = fmaxf(largest[half], score); });
    float decay[2];
    for (int half = 0; half < 2; ++half) {
      largest[half] = largest_in_team(largest[half], 4);
      decay[half] = exponential<T>(before[half] - origin(half));
      total[half] *= decay[half];
    }
    scores.for_each([&](int half, int, float& score) { total[half] += score = exponential<T>(score - origin(half)); });
    if (mode.has_masks) scores.fill_all_but(pairs.kept, 0);
    result.for_each([&](int half, int, float& sum) { sum *= decay[half]; });
    result.add_product(scores, values[now], mode.in_tf32);
  }

  float factor[2];
  for (int half = 0; half < 2; ++half) {
    const float sum = sum_over_team(total[half], 4);
    factor[half] = sum == 0 ? 0 : 1 / sum;
    const std::int64_t query = place.token + result.row(half);
    if (query < head.q.count && place.feature == 0 && threadIdx.x % 4 == 0)
      head.notes[query] = {origin(half), factor[half]};
  }
  result.for_each([&](int half, int, float& sum) { sum *= factor[half] * head.gain; });
  result.write(corner(head.result, place.token, place.feature), mode.in_packs, queries);
}

/// What the gradient needs of a query: its note, and the dot product of its result with that result's gradient.
struct alignas(16) Summary {
  SoftmaxNote note;
  float along;
};

constexpr int summary_team = 8;

/// A block takes a few queries of one head.
template <class T>
__global__ void summary_kernel(const __grid_constant__ AttentionProblem<T> problem, unsigned blocks_of_head, Mode mode,
                               Summary* summaries) {
  const unsigned number = blockIdx.x / blocks_of_head;
  const AttentionHead<T> head = problem.head(number);
  const std::int64_t query = (std::int64_t{blockIdx.x % blocks_of_head} * block_size + threadIdx.x) / summary_team;
  const bool exists = query < head.q.count;
  const SoftmaxNote note = exists ? head.notes[query] : SoftmaxNote{};
  float along = 0;
  const auto add_up = [&]<int Size> {
#pragma unroll 1
    for (std::int64_t i = threadIdx.x % summary_team * Size; exists && i < head.result.width;
         i += summary_team * Size) {
      const auto result = load_pack<Size>(head.result[query] + i);
      const auto gradient = load_pack<Size>(head.gradient[query] + i);
      for (int j = 0; j < Size; ++j) along = fmaf(result.at[j], gradient.at[j], along);
    }
  };
  mode.in_packs ? add_up.template operator()<pack_size<T>>() : add_up.template operator()<1>();
  along = sum_over_team(along, summary_team);
  if (exists && threadIdx.x % summary_team == 0) summaries[number * head.q.count + query] = {note, along};
}

/// The tiles of one side are of the tokens that make the scores, and of those that make the weights' gradients.
template <class T>
struct GradientTiles {
  Tile<T> own[2];
  SquareTile<T> passing[2][2];
  Summary summaries[2][tile_rows];
};

template <class T, bool OwnsKeys>
__device__ void add_gradients(const AttentionHead<T>& head, const Place<T>& place, const Summary* summaries,
                              GradientTiles<T>& tiles, Mode mode) {
  const Tokens<T> own[] = {OwnsKeys ? head.k : head.q, OwnsKeys ? head.v : head.gradient};
  const Tokens<T> passing[] = {OwnsKeys ? head.q : head.k, OwnsKeys ? head.gradient : head.v};
  const std::int64_t width = max(head.k.width, head.v.width);
  const std::int64_t start = OwnsKeys && head.causal ? place.token : 0;
  const std::int64_t end = OwnsKeys ? head.q.count : head.keys_before(place.token + tile_rows);
  const auto stage_own = [&](std::int64_t feature) {
    for (int i = 0; i < 2; ++i) stage(tiles.own[i], mode.in_packs, corner(own[i], place.token, feature));
  };
  const auto stage_passing = [&](int buffer, std::int64_t token, std::int64_t feature) {
    for (int i = 0; i < 2; ++i) stage(tiles.passing[buffer][i], mode.in_packs, corner(passing[i], token, feature));
  };
  const auto stage_summaries = [&](int buffer, std::int64_t first) {
    const std::int64_t query = first + threadIdx.x;
    if (threadIdx.x < tile_rows)
      stage_pack<1>(tiles.summaries[buffer] + threadIdx.x,
                    Address<const Summary>{summaries + query, query < head.q.count});
  };

  TileSums<T> through_scores;
  TileSums<T> through_values;
  // Of a wide head this is the span that the block writes. The spans for the scores take turns in the other buffer.
  const auto fetch = [&](int buffer, std::int64_t token) {
    if (token >= end) return;
    stage_passing(buffer, token, mode.is_wide ? place.feature : 0);
    if (OwnsKeys) stage_summaries(buffer, token);
  };
  if (!mode.is_wide && start < end) stage_own(0);
  if (!OwnsKeys) stage_summaries(0, place.token);
  fetch(0, start);
  int now = 0;
  for (std::int64_t token = start; token < end; token += span<T>, now = 1 - now) {
    TileSums<T> weights;
    TileSums<T> slopes;
    const auto add_products = [&](int buffer) {
      weights.template add_product<Along::columns>(tiles.own[0], tiles.passing[buffer][0], mode.in_tf32);
      slopes.template add_product<Along::columns>(tiles.own[1], tiles.passing[buffer][1], mode.in_tf32);
    };
    finish_staging();
    for (std::int64_t feature = 0; mode.is_wide && feature < width; feature += span<T>) {
      stage_own(feature);
      stage_passing(1 - now, token, feature);
      finish_staging();
      add_products(1 - now);
      __syncthreads();
    }
    fetch(1 - now, token + span<T>);
    if (!mode.is_wide) add_products(now);

    const Pairs<T, OwnsKeys> pairs(head, place.token, token, mode);
    if (mode.has_masks) slopes.fill_all_but(pairs.kept, 0);
    weights.for_each(
        [&](int half, int column, float& weight, float& slope) {
          const Summary summary = OwnsKeys ? tiles.summaries[now][column] : tiles.summaries[0][weights.row(half)];
          weight = exponential<T>(__fmul_rn(weight, scale_of(head)) - summary.note.largest) * summary.note.factor;
          slope = weight * (slope * head.gain - summary.along);
        },
        slopes);
    if (!pairs.are_all_open) slopes.fill_all_but(pairs.open, 0);
    through_scores.add_product(slopes, tiles.passing[now][0], mode.in_tf32);
    if constexpr (OwnsKeys) {
      if (!pairs.are_all_open) weights.fill_all_but(pairs.kept, 0);
      through_values.add_product(weights, tiles.passing[now][1], mode.in_tf32);
    }
  }
  through_scores.for_each([&](int, int, float& sum) { sum *= head.scale; });
  through_scores.write(corner(OwnsKeys ? head.dk : head.dq, place.token, place.feature), mode.in_packs, tiles.own[0]);
  if constexpr (OwnsKeys) {
    through_values.for_each([&](int, int, float& sum) { sum *= head.gain; });
    through_values.write(corner(head.dv, place.token, place.feature), mode.in_packs, tiles.own[1]);
  }
}

template <class T, bool IsPlain>
__global__ void __launch_bounds__(tile_threads, 3)
    attention_gradient_kernel(const __grid_constant__ AttentionProblem<T> problem, const Summary* summaries, Side keys,
                              Side queries, Mode mode) {
  extern __shared__ Pack<std::byte> memory[];
  auto& tiles = *reinterpret_cast<GradientTiles<T>*>(memory);
  mode = known<IsPlain>(mode);
  const unsigned blocks_of_head = keys.blocks() + queries.blocks();
  const unsigned number = blockIdx.x / blocks_of_head;
  const unsigned block = blockIdx.x % blocks_of_head;
  const AttentionHead<T> head = problem.head(number);
  summaries += number * head.q.count;
  if (block < keys.blocks()) return add_gradients<T, true>(head, {keys, block, false}, summaries, tiles, mode);
  add_gradients<T, false>(head, {queries, block - keys.blocks(), true}, summaries, tiles, mode);
}

/// The outputs are as wide as the inputs, and dense or joined with each other, so they need no look of their own.
template <class T>
bool are_in_packs(Inputs inputs) {
  return std::ranges::all_of(inputs, [](const Value& x) {
    const bool steps_by_packs = (x.strides[0] | x.strides[1] | x.strides[2] | x.shape[3]) % pack_size<T> == 0;
    return steps_by_packs && are_aligned(16, x.data());
  });
}

}  // namespace

void attention(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const AttentionProblem<T> problem(op, inputs, outputs);
    const AttentionHead<T> head = problem.head(0);
    const bool in_packs = problem.is_gradient
                              ? are_in_packs<T>(inputs.first(2)) && are_in_packs<T>(inputs.subspan(3, 3))
                              : are_in_packs<T>(inputs.first(3));
    const Mode mode{queue.uses_tf32(inputs[0].dtype), in_packs,
                    head.k.width > span<T> || (problem.is_gradient && head.v.width > span<T>),
                    head.allowed.data || head.kept.data};
    const bool is_plain = (mode.in_tf32 || sizeof(T) == 2) && mode.in_packs && !mode.is_wide && !mode.has_masks;
    const auto side = [](std::int64_t tokens, std::int64_t width) {
      return Side{grid_of(ceil_div(tokens, tile_rows)), grid_of(ceil_div(width, span<T>))};
    };
    const auto grid = [&](std::int64_t blocks_of_head) { return grid_of(problem.heads * blocks_of_head); };
    if (!problem.is_gradient) {
      const Side queries = side(head.q.count, head.v.width);
      return launch(queue, is_plain ? attention_kernel<T, true> : attention_kernel<T, false>, grid(queries.blocks()),
                    tile_threads, problem, queries, mode);
    }

    auto* summaries = queue.scratch<Summary>(problem.heads * head.q.count);
    const unsigned summary_blocks = grid_of(ceil_div(head.q.count * summary_team, block_size));
    launch(queue, summary_kernel<T>, grid(summary_blocks), block_size, problem, summary_blocks, mode, summaries);
    const Side keys = side(head.k.count, std::max(head.k.width, head.v.width));
    const Side queries = side(head.q.count, head.q.width);
    constexpr int bytes = sizeof(GradientTiles<T>);
    const auto kernel = is_plain ? attention_gradient_kernel<T, true> : attention_gradient_kernel<T, false>;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), "cudaFuncSetAttribute");
    kernel<<<grid(keys.blocks() + queries.blocks()), tile_threads, bytes, queue.stream>>>(problem, summaries, keys,
                                                                                          queries, mode);
    check(cudaGetLastError(), "launch");
  });
}

}  // namespace kindling::detail::cuda
