// A team of threads works on each output and combines through shared memory, in a tree that depends only on the shape.
// Teams are interleaved if the outputs' own axis is the contiguous one, so that reads coalesce either way. A long
// reduction with few outputs is cut into pieces, whose partial states a second launch of the same kernel combines.

#include "cuda/launch.cuh"
#include "src/index_space.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cuda {
namespace {

struct Task {
  IndexSpace<1> kept, reduced;
  const void* in;
  void* out;
  double divisor;
  int team;
  bool interleaved;
  bool reads_states;
  bool writes_states;  ///< as [outputs, pieces]
};

template <class R>
__global__ void __launch_bounds__(block_size) reduce_kernel(const __grid_constant__ Task task) {
  using State = typename R::State;
  __shared__ State states[block_size];
  const int teams = block_size / task.team;
  const int member = task.interleaved ? threadIdx.x / teams : threadIdx.x % task.team;
  const int team = task.interleaved ? threadIdx.x % teams : threadIdx.x / task.team;
  const int neighbour = task.interleaved ? teams : 1;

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
          state = R::combine(state, static_cast<const State*>(task.in)[start + i]);
      } else if (task.reduced.rank == 1) {
#pragma unroll 4
        for (; i < task.reduced.count; i += step)
          state = R::combine(state, R::lift(in[i * task.reduced.strides[0][0]], i));
      } else {
#pragma unroll 1
        for (; i < task.reduced.count; i += step) state = R::combine(state, R::lift(in[task.reduced.offset(i)], i));
      }
    }
    for (int half = task.team / 2; half > 0; half /= 2) {
      __syncthreads();
      states[threadIdx.x] = state;
      __syncthreads();
      if (member < half) state = R::combine(state, states[threadIdx.x + half * neighbour]);
    }
    if (member != 0 || output >= task.kept.count) continue;
    if (task.writes_states) {
      static_cast<State*>(task.out)[output * gridDim.y + blockIdx.y] = state;
    } else {
      static_cast<typename R::Output*>(task.out)[output] = R::finish(state, task.divisor);
    }
  }
}

void run(Queue& queue, void (*kernel)(Task), std::size_t state_bytes, Task task) {
  task.interleaved = task.kept.strides[0][0] == 1 && task.kept.sizes[0] > 1;
  const int side_by_side = task.interleaved ? team_for(task.kept.sizes[0], task.kept.count < 4096 ? 8 : 32) : 1;
  task.team = team_for(ceil_div(task.reduced.count, 4), block_size / side_by_side);
  const unsigned blocks = blocks_for(queue, task.kept.count * task.team);
  const std::int64_t room = task.reads_states ? 1 : 8 * queue.multiprocessors / blocks;
  const std::int64_t pieces = std::min(task.reduced.count / (32 * task.team), room);
  if (pieces < 2) return launch(queue, kernel, blocks, block_size, task);

  Task rest = task;
  rest.in = task.out = queue.scratch<std::byte>(task.kept.count * pieces * static_cast<std::int64_t>(state_bytes));
  rest.kept = {{task.kept.count}, {Strides{pieces}}};
  rest.reduced = {{pieces}, {Strides{1}}};
  rest.reads_states = task.writes_states = true;
  launch(queue, kernel, {blocks, static_cast<unsigned>(pieces)}, block_size, task);
  run(queue, kernel, state_bytes, rest);
}

}  // namespace

void reduce(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  const unsigned axes = op.get<attr::Reduction>().axes;
  Task task{space_of_axes(x, ~axes), space_of_axes(x, axes), x.data(), outputs[0].data(), 1, 1, false, false, false};
  if (op.id == OpId::mean) task.divisor = static_cast<double>(task.reduced.count);
  visit_reducer(op.id, x.dtype, [&]<class R> { run(queue, reduce_kernel<R>, sizeof(typename R::State), task); });
}

}  // namespace kindling::detail::cuda
