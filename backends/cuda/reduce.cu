// A team of threads works on each output and combines through shared memory, in a tree that depends only on the shape.
// Teams are interleaved if the outputs' own axis is the contiguous one, so that reads coalesce either way. A long
// reduction with few outputs is cut into pieces, whose partial states a second launch of the same kernel combines.
// Large sums of f32, bf16 and bools read 16 bytes at a time where the layout allows it.

#include <optional>

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "src/index_space.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cuda {
namespace {

/// A smaller sum is done sooner by more threads, with less code to fetch.
constexpr std::int64_t fewest_for_packs = std::int64_t{1} << 20;

struct Task {
  IndexSpace<1> kept, reduced;
  const void* in;
  void* out;
  double divisor;
  int team;
  bool interleaved;
  bool reads_states;
  bool writes_states;  ///< as [pieces, outputs]
};

/// The sum `R` over packs whose elements go to one output.
template <class R>
struct AlongPacks : R {
  using Input = Pack<typename R::Input>;

  static __device__ auto lift(const Input& pack, std::int64_t position) {
    auto state = R::identity();
#pragma unroll
    for (const auto x : pack.at) state = R::combine(state, R::lift(x, position));
    return state;
  }
};

/// And over packs whose elements go to neighbouring outputs.
template <class R>
struct AcrossPacks {
  static constexpr int size = pack_size<typename R::Input>;
  using Input = Pack<typename R::Input>;
  using State = Pack<typename R::State, size>;
  using Output = Pack<typename R::Output, size>;

  template <class Result, class F>
  static __device__ Result each(F f) {
    Result result;
#pragma unroll
    for (int i = 0; i < size; ++i) result.at[i] = f(i);
    return result;
  }

  static __device__ State identity() {
    return each<State>([](int) { return R::identity(); });
  }
  static __device__ State lift(const Input& x, std::int64_t position) {
    return each<State>([&](int i) { return R::lift(x.at[i], position); });
  }
  static __device__ State combine(const State& a, const State& b) {
    return each<State>([&](int i) { return R::combine(a.at[i], b.at[i]); });
  }
  static __device__ Output finish(const State& state, double divisor) {
    return each<Output>([&](int i) { return R::finish(state.at[i], divisor); });
  }
};

/// Folds the elements from `i` on, `step` apart, into `state`. A few are loaded before the first is used.
template <class R>
__device__ void fold(typename R::State& state, const typename R::Input* in, std::int64_t stride, std::int64_t i,
                     std::int64_t step, std::int64_t count) {
  using Input = typename R::Input;
  constexpr int in_flight = sizeof(Input) == 16 ? 8 : 4;
  in += i * stride;
#pragma unroll 1
  for (; i < count; i += in_flight * step) {
    Input loaded[in_flight];
#pragma unroll
    for (int j = 0; j < in_flight; ++j, in += step * stride) {
      if (i + j * step < count) loaded[j] = load_pack<1>(in).at[0];
    }
#pragma unroll
    for (int j = 0; j < in_flight; ++j) {
      if (i + j * step < count) state = R::combine(state, R::lift(loaded[j], i + j * step));
    }
  }
}

template <class R>
__global__ void __launch_bounds__(block_size) reduce_kernel(const __grid_constant__ Task task) {
  using State = typename R::State;
  __shared__ State states[block_size];
  const int teams = block_size / task.team;
  const int member = task.interleaved ? threadIdx.x / teams : threadIdx.x % task.team;
  const int team = task.interleaved ? threadIdx.x % teams : threadIdx.x / task.team;
  const int neighbour = task.interleaved ? teams : 1;

  await_earlier_kernels();
  for (std::int64_t first = std::int64_t{blockIdx.x} * teams; first < task.kept.count;
       first += std::int64_t{gridDim.x} * teams) {
    const std::int64_t output = first + team;
    State state = R::identity();
    if (output < task.kept.count) {
      const std::int64_t start = task.kept.offset(output);
      const std::int64_t step = std::int64_t{gridDim.y} * task.team;
      std::int64_t i = std::int64_t{blockIdx.y} * task.team + member;
      const auto* in = static_cast<const typename R::Input*>(task.in) + start;
      if (task.reads_states) {
        for (; i < task.reduced.count; i += step)
          state = R::combine(state, static_cast<const State*>(task.in)[start + i * task.kept.count]);
      } else if (task.reduced.rank == 1) {
        fold<R>(state, in, task.reduced.strides[0][0], i, step, task.reduced.count);
      } else {
#pragma unroll 1
        for (; i < task.reduced.count; i += step) state = R::combine(state, R::lift(in[task.reduced.offset(i)], i));
      }
    }
    // Each member hands its state over once, as it drops out.
    for (int half = task.team / 2; half > 0; half /= 2) {
      if (member >= half && member < 2 * half) states[threadIdx.x] = state;
      __syncthreads();
      if (member < half) state = R::combine(state, states[threadIdx.x + half * neighbour]);
    }
    __syncthreads();
    if (member != 0 || output >= task.kept.count) continue;
    if (task.writes_states) {
      static_cast<State*>(task.out)[blockIdx.y * task.kept.count + output] = state;
    } else {
      static_cast<typename R::Output*>(task.out)[output] = R::finish(state, task.divisor);
    }
  }
}

/// Launches the kernel. If that leaves states to combine, each of `width` of the plain reducer's, it gives that task.
std::optional<Task> start(Queue& queue, void (*kernel)(Task), Task task, std::int64_t state_bytes, int width = 1) {
  task.interleaved = task.kept.strides[0][0] == 1 && task.kept.sizes[0] > 1;
  const int side_by_side = task.interleaved ? team_for(task.kept.sizes[0], task.kept.count < 4096 ? 8 : 32) : 1;
  task.team = team_for(ceil_div(task.reduced.count, 4), block_size / side_by_side);
  const unsigned blocks = blocks_for(queue, task.kept.count * task.team);
  // A second launch pays only if each thread has much to do.
  const std::int64_t each = task.reduced.count / task.team;
  const std::int64_t room = task.reads_states || each < 64 ? 1 : 4 * queue.multiprocessors / blocks;
  const std::int64_t pieces = std::min(each / 8, room);
  if (pieces < 2) {
    launch_awaiting(queue, kernel, blocks, block_size, task);
    return std::nullopt;
  }

  Task rest = task;
  const std::int64_t outputs = task.kept.count * width;
  rest.in = task.out = queue.scratch<std::byte>(outputs * pieces * state_bytes);
  rest.kept = {{outputs}, {Strides{1}}};
  rest.reduced = {{pieces}, {Strides{outputs}}};
  rest.reads_states = task.writes_states = true;
  launch_awaiting(queue, kernel, {blocks, static_cast<unsigned>(pieces)}, block_size, task);
  return rest;
}

/// `First` is `R`, or its form for packs, which gives `width` outputs at a time.
template <class R, class First = R>
void run(Queue& queue, const Task& task, int width = 1) {
  constexpr auto bytes = sizeof(typename R::State);
  if (const auto rest = start(queue, reduce_kernel<First>, task, bytes, width))
    start(queue, reduce_kernel<R>, *rest, bytes);
}

/// Sums in packs if the layout allows it, and tells whether it did.
template <class T>
bool sum_in_packs(Queue& queue, Task task) {
  const bool is_along = moves_in_packs(task.reduced, 0, pack_size<T>);
  IndexSpace<1>& inner = is_along ? task.reduced : task.kept;
  if (!moves_in_packs(inner, 0, pack_size<T>) || !are_aligned(16, task.in, task.out)) return false;
  inner = by_packs(inner, pack_size<T>);
  for (IndexSpace<1>* space : {&task.kept, &task.reduced}) {
    for (std::int64_t& stride : space->strides[0]) {
      if (stride % pack_size<T> != 0) return false;
      stride /= pack_size<T>;
    }
  }
  using Sum = Accumulate<T, false>;
  is_along ? run<Sum, AlongPacks<Sum>>(queue, task) : run<Sum, AcrossPacks<Sum>>(queue, task, pack_size<T>);
  return true;
}

}  // namespace

void reduce(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  const unsigned axes = op.get<attr::Reduction>().axes;
  Task task{space_of_axes(x, ~axes), space_of_axes(x, axes), x.data(), outputs[0].data(), 1, 1, false, false, false};
  if (op.id == OpId::mean) task.divisor = static_cast<double>(task.reduced.count);
  if ((op.id == OpId::sum || op.id == OpId::mean) && x.numel() >= fewest_for_packs) {
    if (x.dtype == DType::f32 && sum_in_packs<float>(queue, task)) return;
    if (x.dtype == DType::bf16 && sum_in_packs<BFloat16>(queue, task)) return;
    if (x.dtype == DType::boolean && sum_in_packs<bool>(queue, task)) return;
  }
  visit_reducer(op.id, x.dtype, [&]<class R> { run<R>(queue, task); });
}

}  // namespace kindling::detail::cuda
