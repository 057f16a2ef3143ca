// Softmax and the row norms, in f32 or bf16, computed in f32. A team takes each row in a few passes, of which all but
// the first hit the cache. A team is part of a warp, or for long rows the whole block. For a norm's gradient a block
// takes the 16 rows of one partial sum, and then goes over them once more by columns.

#include "cuda/launch.cuh"
#include "src/row_problems.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int threads = 32 * rows_per_partial_sum;
constexpr std::int64_t longest_for_a_warp = 2048;

/// The threads that share a row. One with no row has length 0, and only takes part in the exchanges.
struct Team {
  template <class F>
  __device__ void for_each(F f) const {
#pragma unroll 4
    for (std::int64_t i = threadIdx.x % size; i < length; i += size) f(i);
  }

  /// Every member gets the result.
  template <class Combine>
  __device__ float combined(float x, Combine combine) const {
    for (int reach = min(size, 32) / 2; reach > 0; reach /= 2) x = combine(x, __shfl_xor_sync(~0U, x, reach));
    if (size <= 32) return x;
    __shared__ float of_warps[threads / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warps[threadIdx.x % (threads / 32)];
    for (int reach = threads / 64; reach > 0; reach /= 2) x = combine(x, __shfl_xor_sync(~0U, x, reach));
    return x;
  }

  template <class F>
  __device__ float sum_of(F term) const {
    float sum = 0;
    for_each([&](std::int64_t i) { sum += term(i); });
    return combined(sum, [](float a, float b) { return a + b; });
  }

  template <class F>
  __device__ float mean_of(F term) const {
    return sum_of(term) / static_cast<float>(length);
  }

  int size;
  std::int64_t length;
};

/// Calls `f(team, row)` for the rows from `first` to `end`: a row for each team of the block, and then `stride` further
/// on.
template <class F>
__device__ void for_each_row(std::int64_t first, std::int64_t end, std::int64_t stride, int team_size,
                             std::int64_t length, F f) {
  for (; first < end; first += stride) {
    const std::int64_t row = first + threadIdx.x / team_size;
    f(Team{team_size, row < end ? length : 0}, row);
  }
}

template <class Problem, class F>
__device__ void for_each_row_of_grid(const Problem& p, int team_size, F f) {
  const std::int64_t teams = threads / team_size;
  for_each_row(blockIdx.x * teams, p.rows, gridDim.x * teams, team_size, p.length, f);
}

template <class T>
__global__ void __launch_bounds__(threads) softmax_kernel(const __grid_constant__ SoftmaxProblem<T> p, int team_size) {
  for_each_row_of_grid(p, team_size, [&](const Team& team, std::int64_t row) {
    const T* x = p.in + row * p.length;
    float largest = -HUGE_VALF;
    team.for_each([&](std::int64_t i) { largest = fmaxf(largest, x[i]); });
    largest = team.combined(largest, [](float a, float b) { return fmaxf(a, b); });
    const float total = team.sum_of([&](std::int64_t i) { return expf(x[i] - largest); });
    const float term = p.log ? logf(total) : 1 / total;
    team.for_each([&](std::int64_t i) {
      p.out[row * p.length + i] = T(p.log ? x[i] - largest - term : expf(x[i] - largest) * term);
    });
  });
}

template <class T>
__global__ void __launch_bounds__(threads)
    softmax_gradient_kernel(const __grid_constant__ SoftmaxProblem<T> p, int team_size) {
  for_each_row_of_grid(p, team_size, [&](const Team& team, std::int64_t row) {
    const T* y = p.in + row * p.length;
    const T* g = p.gradient + row * p.length;
    const float total = team.sum_of([&](std::int64_t i) { return p.log ? float{g[i]} : g[i] * y[i]; });
    team.for_each([&](std::int64_t i) {
      p.out[row * p.length + i] = T(p.log ? g[i] - expf(y[i]) * total : y[i] * (g[i] - total));
    });
  });
}

template <class T>
__device__ RowScaling scaling_of(const Team& team, const T* x, attr::Normalize settings) {
  RowScaling normal{0, 0, 1};
  if (settings.centred) {
    normal.mean = team.mean_of([&](std::int64_t i) { return float{x[i]}; });
    normal.residue = team.mean_of([&](std::int64_t i) { return x[i] - normal.mean; });
  }
  const float variance = team.mean_of([&](std::int64_t i) { return normal(x[i]) * normal(x[i]); });
  normal.scale = scalar::rsqrt(variance + static_cast<float>(settings.eps));
  return normal;
}

template <class T>
__global__ void __launch_bounds__(threads)
    normalize_kernel(const __grid_constant__ NormalizeProblem<T> p, int team_size) {
  for_each_row_of_grid(p, team_size, [&](const Team& team, std::int64_t row) {
    const T* x = p.x + row * p.length;
    const RowScaling normal = scaling_of(team, x, p.settings);
    team.for_each([&](std::int64_t i) {
      p.out[row * p.length + i] =
          T(normal(x[i]) * (p.weight ? float{p.weight[i]} : 1.0F) + (p.bias ? float{p.bias[i]} : 0.0F));
    });
  });
}

template <class T>
__global__ void __launch_bounds__(threads)
    normalize_gradient_kernel(const __grid_constant__ NormalizeProblem<T> p, int team_size) {
  __shared__ RowScaling scalings[rows_per_partial_sum];
  const std::int64_t first = std::int64_t{blockIdx.x} * rows_per_partial_sum;
  const std::int64_t end = min(first + rows_per_partial_sum, p.rows);
  for_each_row(first, end, threads / team_size, team_size, p.length, [&](const Team& team, std::int64_t row) {
    const T* x = p.x + row * p.length;
    const auto g = [&](std::int64_t i) {
      return p.gradient[row * p.length + i] * (p.weight ? float{p.weight[i]} : 1.0F);
    };
    const RowScaling normal = scaling_of(team, x, p.settings);
    if (row < end && threadIdx.x % team.size == 0) scalings[row - first] = normal;
    const float along = team.mean_of([&](std::int64_t i) { return g(i) * normal(x[i]); });
    const float mean = p.settings.centred ? team.mean_of(g) : 0;
    team.for_each(
        [&](std::int64_t i) { p.out[row * p.length + i] = T((g(i) - normal(x[i]) * along - mean) * normal.scale); });
  });

  __syncthreads();
  float* sums = p.partial_sums + std::int64_t{blockIdx.x} * 2 * p.length;
  for (std::int64_t i = threadIdx.x; i < p.length; i += threads) {
    float for_weight = 0;
    float for_bias = 0;
#pragma unroll 4
    for (std::int64_t row = first; row < end; ++row) {
      const float g = p.gradient[row * p.length + i];
      for_weight += g * scalings[row - first](p.x[row * p.length + i]);
      for_bias += g;
    }
    sums[i] = for_weight;
    sums[p.length + i] = for_bias;
  }
}

int team_size_for(std::int64_t length) { return length > longest_for_a_warp ? threads : team_for(length, 32); }

template <class Problem>
void launch_on_rows(const Queue& queue, void (*kernel)(Problem, int), const Problem& p) {
  const int team_size = team_size_for(p.length);
  launch(queue, kernel, blocks_for(queue, ceil_div(p.rows * team_size, threads / block_size)), threads, p, team_size);
}

}  // namespace

void softmax(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const SoftmaxProblem<T> problem(op, inputs, outputs);
    launch_on_rows(queue, problem.gradient ? softmax_gradient_kernel<T> : softmax_kernel<T>, problem);
  });
}

void normalize(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const NormalizeProblem<T> problem(op, inputs, outputs);
    if (!problem.gradient) return launch_on_rows(queue, normalize_kernel<T>, problem);
    launch(queue, normalize_gradient_kernel<T>, static_cast<unsigned>(outputs[1].shape[0]), threads, problem,
           team_size_for(problem.length));
  });
}

}  // namespace kindling::detail::cuda
