// Softmax and the row norms, in f32 or bf16, computed in f32. A team takes each row in a few passes. It holds a row of
// up to 8,192 elements in registers if that is a multiple of 4; otherwise all passes but the first hit the cache. For a
// norm's gradient a block takes the 16 rows of one partial sum, and then goes over them once more by columns.

#include "cuda/row_team.cuh"
#include "src/row_problems.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int fewest_threads = 128;
constexpr int most_threads = 32 * rows_per_partial_sum;
constexpr std::int64_t longest_for_a_warp = 2048;  ///< that streams

/// Calls `f(team, row)` for the rows from `first` to `end`: a row for each team of the block, and then `stride` further
/// on.
template <class Team, class F>
__device__ void for_each_row(std::int64_t first, std::int64_t end, std::int64_t stride, int team_size,
                             std::int64_t length, F f) {
#pragma unroll 1
  for (; first < end; first += stride) {
    const std::int64_t row = first + (threadIdx.x >> (__ffs(team_size) - 1));
    f(Team{{team_size, row < end ? length : 0}}, row);
  }
}

__device__ int teams_of_block(int team_size) { return blockDim.x >> (__ffs(team_size) - 1); }

template <class Team, class Problem, class F>
__device__ void for_each_row_of_grid(const Problem& p, int team_size, F f) {
  const std::int64_t teams = teams_of_block(team_size);
  for_each_row<Team>(blockIdx.x * teams, p.rows, gridDim.x * teams, team_size, p.length, f);
}

template <class T, class Team>
__global__ void __launch_bounds__(most_threads)
    softmax_kernel(const __grid_constant__ SoftmaxProblem<T> p, int team_size) {
  for_each_row_of_grid<Team>(p, team_size, [&](const Team& team, std::int64_t row) {
    const auto x = team.read(p.in + row * p.length);
    float largest = -HUGE_VALF;
    team.for_each([&](auto i) { largest = fmaxf(largest, x[i]); });
    largest = team.combined(largest, [](float a, float b) { return fmaxf(a, b); });
    const float total = team.sum_of([&](auto i) { return expf(x[i] - largest); });
    const float term = p.log ? logf(total) : 1 / total;
    team.write(p.out + row * p.length,
               [&](auto i) { return p.log ? x[i] - largest - term : expf(x[i] - largest) * term; });
  });
}

template <class T, class Team>
__global__ void __launch_bounds__(most_threads)
    softmax_gradient_kernel(const __grid_constant__ SoftmaxProblem<T> p, int team_size) {
  for_each_row_of_grid<Team>(p, team_size, [&](const Team& team, std::int64_t row) {
    const auto y = team.read(p.in + row * p.length);
    const auto g = team.read(p.gradient + row * p.length);
    const float total = team.sum_of([&](auto i) { return p.log ? g[i] : g[i] * y[i]; });
    team.write(p.out + row * p.length,
               [&](auto i) { return p.log ? g[i] - expf(y[i]) * total : y[i] * (g[i] - total); });
  });
}

template <class Team, class Row>
__device__ RowScaling scaling_of(const Team& team, const Row& x, attr::Normalize settings) {
  RowScaling normal{0, 0, 1};
  if (settings.centred) {
    normal.mean = team.mean_of([&](auto i) { return x[i]; });
    normal.residue = team.mean_of([&](auto i) { return x[i] - normal.mean; });
  }
  const float variance = team.mean_of([&](auto i) { return normal(x[i]) * normal(x[i]); });
  normal.scale = scalar::rsqrt(variance + static_cast<float>(settings.eps));
  return normal;
}

template <class T, class Team>
__global__ void __launch_bounds__(most_threads, 2)
    normalize_kernel(const __grid_constant__ NormalizeProblem<T> p, int team_size) {
  for_each_row_of_grid<Team>(p, team_size, [&](const Team& team, std::int64_t row) {
    const auto x = team.read(p.x + row * p.length);
    const RowScaling normal = scaling_of(team, x, p.settings);
    const auto weight = team.read(p.weight, 1);
    const auto bias = team.read(p.bias);
    team.write(p.out + row * p.length, [&](auto i) { return normal(x[i]) * weight[i] + bias[i]; });
  });
}

template <class T, class Team>
__global__ void __launch_bounds__(most_threads, 2)
    normalize_gradient_kernel(const __grid_constant__ NormalizeProblem<T> p, int team_size) {
  __shared__ RowScaling scalings[rows_per_partial_sum];
  const std::int64_t first = std::int64_t{blockIdx.x} * rows_per_partial_sum;
  const std::int64_t end = min(first + rows_per_partial_sum, p.rows);
  for_each_row<Team>(
      first, end, teams_of_block(team_size), team_size, p.length, [&](const Team& team, std::int64_t row) {
        const auto x = team.read(p.x + row * p.length);
        const auto gradient = team.read(p.gradient + row * p.length);
        const RowScaling normal = scaling_of(team, x, p.settings);
        if (row < end && team.member() == 0) scalings[row - first] = normal;
        const auto weight = team.read(p.weight, 1);
        const auto g = [&](auto i) { return gradient[i] * weight[i]; };
        const float along = team.mean_of([&](auto i) { return g(i) * normal(x[i]); });
        const float mean = p.settings.centred ? team.mean_of(g) : 0;
        team.write(p.out + row * p.length, [&](auto i) { return (g(i) - normal(x[i]) * along - mean) * normal.scale; });
      });

  __syncthreads();
  const auto rows = static_cast<int>(end - first);
  float* sums = p.partial_sums + std::int64_t{blockIdx.x} * 2 * p.length;
  for (std::int64_t i = threadIdx.x; i < p.length; i += blockDim.x) {
    float for_weight = 0;
    float for_bias = 0;
#pragma unroll 8
    for (int row = 0; row < rows; ++row) {
      const std::int64_t at = (first + row) * p.length + i;
      const float g = p.gradient[at];
      for_weight += g * scalings[row](p.x[at]);
      for_bias += g;
    }
    sums[i] = for_weight;
    sums[p.length + i] = for_bias;
  }
}

/// Calls `f.operator()<Team>(size)` with the team that suits rows of this length in these tensors.
template <class F, class... T>
void visit_team(F f, std::int64_t length, const T*... tensors) {
  const std::int64_t packs = length / HoldingTeam::pack;
  if (length % HoldingTeam::pack == 0 && packs <= most_threads * HoldingTeam::packs &&
      (are_aligned(HoldingTeam::pack * sizeof(T), tensors) && ...)) {
    return f.template operator()<HoldingTeam>(
        std::max(team_for(packs, 32), team_for(ceil_div(packs, HoldingTeam::packs), most_threads)));
  }
  f.template operator()<StreamingTeam>(length > longest_for_a_warp ? most_threads : team_for(length, 32));
}

template <class Problem>
void launch_on_rows(const Queue& queue, void (*kernel)(Problem, int), const Problem& p, int team_size) {
  const int threads = std::max(team_size, fewest_threads);
  launch(queue, kernel, blocks_for(queue, ceil_div(p.rows * team_size, threads) * block_size), threads, p, team_size);
}

}  // namespace

void softmax(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const SoftmaxProblem<T> p(op, inputs, outputs);
    const auto run = [&]<class Team>(int team_size) {
      launch_on_rows(queue, p.gradient ? softmax_gradient_kernel<T, Team> : softmax_kernel<T, Team>, p, team_size);
    };
    visit_team(run, p.length, p.in, p.gradient, p.out);
  });
}

void normalize(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const NormalizeProblem<T> p(op, inputs, outputs);
    const auto run = [&]<class Team>(int team_size) {
      if (!p.gradient) return launch_on_rows(queue, normalize_kernel<T, Team>, p, team_size);
      launch(queue, normalize_gradient_kernel<T, Team>, grid_of(outputs[1].shape[0]),
             std::clamp(rows_per_partial_sum * team_size, fewest_threads, most_threads), p, team_size);
    };
    visit_team(run, p.length, p.x, p.gradient, p.weight, p.bias, p.out);
  });
}

}  // namespace kindling::detail::cuda
