// Attention that never stores its scores. A block owns 64 tokens of one head, and the tokens of the other side stream
// past it a span at a time. The result's softmax is rescaled as it goes. For the gradient, some blocks own queries and
// others own keys, and both compute the weights again, so no two blocks add to one sum. A block writes one span of
// features, so heads wider than that repeat the scores.

#include "src/attention.hpp"

#include "cuda/tiles.cuh"

namespace kindling::detail::cuda {
namespace {

/// The blocks for one side of the heads.
struct Blocks {
  __host__ __device__ std::int64_t count() const { return heads * tiles * spans; }

  std::int64_t heads, tiles, spans;
};

/// Where one block works.
template <class T>
struct Place {
  __device__ Place(const Blocks& blocks, std::int64_t block, bool from_the_end)
      : head(block / blocks.spans % blocks.heads), feature(block % blocks.spans * span<T>) {
    const std::int64_t tile = block / blocks.spans / blocks.heads;
    token = (from_the_end ? blocks.tiles - 1 - tile : tile) * tile_rows;
  }

  std::int64_t head, feature, token;
};

/// Fills a tile from `token` and `feature` on, with zeros beyond the edges.
template <class T, int Rows>
__device__ void stage(Tile<T, Rows>& tile, const Tokens<T>& from, std::int64_t token, std::int64_t feature) {
  constexpr int group = 16 / sizeof(T);
  constexpr int rows_at_a_time = tile_threads / 8;
  const int column = threadIdx.x % 8 * group;
  feature += column;
  if (reinterpret_cast<std::uintptr_t>(from.data) % 16 == 0 && (from.stride | from.width) % group == 0) {
#pragma unroll
    for (int i = 0; i < Rows / rows_at_a_time; ++i) {
      const int row = threadIdx.x / 8 + i * rows_at_a_time;
      const bool exists = token + row < from.count && feature < from.width;
      *reinterpret_cast<uint4*>(tile[row] + column) =
          exists ? __ldg(reinterpret_cast<const uint4*>(from[token + row] + feature)) : uint4{};
    }
    return;
  }
#pragma unroll 1
  for (int row = threadIdx.x / 8; row < Rows; row += rows_at_a_time) {
    for (int j = 0; j < group; ++j)
      tile[row][column + j] =
          token + row < from.count && feature + j < from.width ? from[token + row][feature + j] : T{};
  }
}

template <class T>
__device__ void write(TileSums<T>& sums, const Tokens<T>& to, const Place<T>& place) {
  sums.for_each([&](int half, int column, float sum) {
    const std::int64_t token = place.token + sums.row(half);
    if (token < to.count && place.feature + column < to.width) to[token][place.feature + column] = T(sum);
  });
}

/// The pairs of a tile of queries and a tile of keys, counted from its corner.
template <class T>
class Pairs {
 public:
  __device__ Pairs(const AttentionHead<T>& head, std::int64_t query, std::int64_t key)
      : queries_(clipped(head.q.count - query)),
        keys_(clipped(head.k.count - key)),
        lead_(head.causal ? clipped(query - key) : tile_rows),
        allowed_(moved(head.allowed, query, key)),
        kept_(moved(head.kept, query, key)) {}

  __device__ bool is_open(int query, int key) const {
    return query < queries_ && key < keys_ && key <= query + lead_ && allowed_(query, key);
  }
  /// Only for a pair that is open.
  __device__ bool is_kept(int query, int key) const { return kept_(query, key); }

 private:
  static __device__ int clipped(std::int64_t x) { return x > tile_rows ? tile_rows : static_cast<int>(x); }
  static __device__ HeadMask moved(HeadMask mask, std::int64_t query, std::int64_t key) {
    if (mask.data) mask.data += query * mask.query_stride + key * mask.key_stride;
    return mask;
  }

  int queries_, keys_, lead_;
  HeadMask allowed_, kept_;
};

/// The fast exponential's error is far below bf16's.
template <class T>
__device__ float exponential(float x) {
  return sizeof(T) == 2 ? __expf(x) : expf(x);
}

template <class T>
__global__ void __launch_bounds__(tile_threads)
    attention_kernel(const __grid_constant__ AttentionProblem<T> problem, Blocks blocks, bool in_tf32) {
  __shared__ Tile<T> queries, weights;
  __shared__ SquareTile<T> keys, values;
  const Place<T> place(blocks, blockIdx.x, true);  // Causal tiles with the most work start first.
  const AttentionHead<T> head = problem.head(place.head);

  TileSums<T> result;
  float largest[2] = {-HUGE_VALF, -HUGE_VALF};
  float total[2] = {};
  const auto origin = [&](int half) { return largest[half] == -HUGE_VALF ? 0 : largest[half]; };
  for (std::int64_t key = 0; key < head.keys_before(place.token + tile_rows); key += span<T>) {
    TileSums<T> scores;
    for (std::int64_t feature = 0; feature < head.k.width; feature += span<T>) {
      __syncthreads();
      if (key == 0 || head.k.width > span<T>) stage(queries, head.q, place.token, feature);
      stage(keys, head.k, key, feature);
      if (feature == 0) stage(values, head.v, key, place.feature);
      __syncthreads();
      scores.template add_product<Along::columns>(queries, keys, in_tf32);
    }

    const Pairs<T> pairs(head, place.token, key);
    const float before[] = {largest[0], largest[1]};
    scores.for_each([&](int half, int column, float& score) {
      score = pairs.is_open(scores.row(half), column) ? __fmul_rn(score, head.scale) : -HUGE_VALF;
      largest[half] = fmaxf(largest[half], score);
    });
    float decay[2];
    for (int half = 0; half < 2; ++half) {
      largest[half] = largest_in_team(largest[half], 4);
      decay[half] = exponential<T>(before[half] - origin(half));
      total[half] *= decay[half];
    }
    scores.for_each([&](int half, int column, float& score) {
      const bool is_dropped = score != -HUGE_VALF && !pairs.is_kept(scores.row(half), column);
      score = exponential<T>(score - origin(half));
      total[half] += score;
      if (is_dropped) score = 0;
    });
    scores.store(weights);
    result.for_each([&](int half, int, float& sum) { sum *= decay[half]; });
    result.template add_product<Along::depth>(weights, values, in_tf32);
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
  write(result, head.result, place);
}

constexpr int summary_team = 8;

/// For each query: its note, and the dot product of its result with that result's gradient.
template <class T>
__global__ void summary_kernel(const __grid_constant__ AttentionProblem<T> problem, std::int64_t queries,
                               float4* summaries) {
  const std::int64_t number = thread_number() / summary_team;
  const bool exists = number < problem.heads * queries;
  const AttentionHead<T> head = problem.head(exists ? number / queries : 0);
  const std::int64_t query = number % queries;
  float along = 0;
  for (std::int64_t i = threadIdx.x % summary_team; i < head.result.width; i += summary_team)
    along = fmaf(head.result[query][i], head.gradient[query][i], along);
  along = sum_over_team(along, summary_team);
  if (exists && threadIdx.x % summary_team == 0)
    summaries[number] = {head.notes[query].largest, head.notes[query].factor, along, 0};
}

/// The tiles of one side are of the tokens that make the scores, and of those that make the weights' gradients.
template <class T>
struct GradientTiles {
  Tile<T> own[2], mixing;
  SquareTile<T> passing[2];
};

template <class T, bool OwnsKeys>
__device__ void add_gradients(const AttentionHead<T>& head, const Place<T>& place, const float4* summaries,
                              GradientTiles<T>& tiles, bool in_tf32) {
  const Tokens<T> own[] = {OwnsKeys ? head.k : head.q, OwnsKeys ? head.v : head.gradient};
  const Tokens<T> passing[] = {OwnsKeys ? head.q : head.k, OwnsKeys ? head.gradient : head.v};
  const std::int64_t width = max(head.k.width, head.v.width);
  const std::int64_t end = OwnsKeys ? head.q.count : head.keys_before(place.token + tile_rows);
  const std::int64_t start = OwnsKeys && head.causal ? place.token : 0;
  const auto stage_passing = [&](std::int64_t token, std::int64_t feature) {
    stage(tiles.passing[0], passing[0], token, feature);
    stage(tiles.passing[1], passing[1], token, feature);
  };

  TileSums<T> through_scores;
  TileSums<T> through_values;
  for (std::int64_t token = start; token < end; token += span<T>) {
    TileSums<T> weights;
    TileSums<T> slopes;
    for (std::int64_t feature = 0; feature < width; feature += span<T>) {
      __syncthreads();
      if (token == start || width > span<T>) {
        stage(tiles.own[0], own[0], place.token, feature);
        stage(tiles.own[1], own[1], place.token, feature);
      }
      stage_passing(token, feature);
      __syncthreads();
      weights.template add_product<Along::columns>(tiles.own[0], tiles.passing[0], in_tf32);
      slopes.template add_product<Along::columns>(tiles.own[1], tiles.passing[1], in_tf32);
    }
    if (place.feature + span<T> < width) {
      __syncthreads();
      stage_passing(token, place.feature);
      __syncthreads();
    }

    const std::int64_t first_query = OwnsKeys ? token : place.token;
    const Pairs<T> pairs(head, first_query, OwnsKeys ? place.token : token);
    weights.for_each(
        [&](int half, int column, float& weight, float& slope) {
          const int query = OwnsKeys ? column : weights.row(half);
          const int key = OwnsKeys ? weights.row(half) : column;
          const float4 summary = __ldg(summaries + first_query + query);
          const bool is_open = pairs.is_open(query, key);
          const float gain = is_open && pairs.is_kept(query, key) ? head.gain : 0;
          const float share = exponential<T>(__fmul_rn(weight, head.scale) - summary.x) * summary.y;
          slope = is_open ? share * (slope * gain - summary.z) * head.scale : 0;
          weight = is_open ? share * gain : 0;
        },
        slopes);
    slopes.store(tiles.mixing);
    through_scores.template add_product<Along::depth>(tiles.mixing, tiles.passing[0], in_tf32);
    if constexpr (OwnsKeys) {
      weights.store(tiles.mixing);
      through_values.template add_product<Along::depth>(tiles.mixing, tiles.passing[1], in_tf32);
    }
  }
  write(through_scores, OwnsKeys ? head.dk : head.dq, place);
  if constexpr (OwnsKeys) write(through_values, head.dv, place);
}

template <class T>
__global__ void __launch_bounds__(tile_threads)
    attention_gradient_kernel(const __grid_constant__ AttentionProblem<T> problem, const float4* summaries,
                              Blocks of_keys, Blocks of_queries, bool in_tf32) {
  __shared__ GradientTiles<T> tiles;
  const std::int64_t key_blocks = of_keys.count();
  const bool owns_keys = blockIdx.x < key_blocks;
  const Place<T> place(owns_keys ? of_keys : of_queries, owns_keys ? blockIdx.x : blockIdx.x - key_blocks, !owns_keys);
  const AttentionHead<T> head = problem.head(place.head);
  summaries += place.head * head.q.count;
  owns_keys ? add_gradients<T, true>(head, place, summaries, tiles, in_tf32)
            : add_gradients<T, false>(head, place, summaries, tiles, in_tf32);
}

}  // namespace

void attention(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const bool in_tf32 = queue.uses_tf32(inputs[0].dtype);
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const AttentionProblem<T> problem(op, inputs, outputs);
    const AttentionHead<T> head = problem.head(0);
    const auto blocks_for_side = [&](std::int64_t tokens, std::int64_t width) {
      return Blocks{problem.heads, ceil_div(tokens, tile_rows), ceil_div(width, span<T>)};
    };
    if (!problem.is_gradient) {
      const Blocks blocks = blocks_for_side(head.q.count, head.v.width);
      return launch(queue, attention_kernel<T>, grid_of(blocks.count()), tile_threads, problem, blocks, in_tf32);
    }

    // A tile that overhangs the last query reads summaries that it then ignores.
    const std::int64_t queries = problem.heads * head.q.count;
    auto* summaries = queue.scratch<float4>(queries + tile_rows);
    launch(queue, summary_kernel<T>, grid_of(ceil_div(queries * summary_team, block_size)), block_size, problem,
           head.q.count, summaries);
    const Blocks of_keys = blocks_for_side(head.k.count, std::max(head.k.width, head.v.width));
    const Blocks of_queries = blocks_for_side(head.q.count, head.q.width);
    launch(queue, attention_gradient_kernel<T>, grid_of(of_keys.count() + of_queries.count()), tile_threads, problem,
           summaries, of_keys, of_queries, in_tf32);
  });
}

}  // namespace kindling::detail::cuda
