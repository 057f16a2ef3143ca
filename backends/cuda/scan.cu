// A team of threads scans each line, a chunk at a time through shared memory, and carries the total along. With many
// lines across the contiguous axis a team is one thread. A few long lines are cut into pieces: a first launch finds
// each piece's total, and the second starts each piece from the totals before it.

#include "cuda/launch.cuh"
#include "src/index_space.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cuda {
namespace {

struct Task {
  Lines lines;
  const void* in;
  void* out;     ///< null while only the totals are wanted
  void* totals;  ///< [lines, pieces]
  std::int64_t piece_length;
  int team;
};

template <class R>
__global__ void __launch_bounds__(block_size) scan_kernel(const __grid_constant__ Task task) {
  using State = typename R::State;
  __shared__ State states[block_size];
  const Lines& lines = task.lines;
  const int teams = block_size / task.team;
  const int member = threadIdx.x % task.team;
  const std::int64_t begin = blockIdx.y * task.piece_length;
  const std::int64_t end = min(begin + task.piece_length, lines.length);

  for (std::int64_t first = std::int64_t{blockIdx.x} * teams; first < lines.starts.count;
       first += std::int64_t{gridDim.x} * teams) {
    const std::int64_t line = first + threadIdx.x / task.team;
    const bool exists = line < lines.starts.count;
    std::int64_t offsets[2];
    lines.starts.locate(exists ? line : 0, offsets);
    State* totals = static_cast<State*>(task.totals) + line * gridDim.y;
    State carry = R::identity();
    for (unsigned piece = 0; exists && task.out && piece < blockIdx.y; ++piece)
      carry = R::combine(carry, totals[piece]);

    for (std::int64_t chunk = begin; chunk < end; chunk += task.team) {
      const std::int64_t i = chunk + member;
      const bool inside = exists && i < end;
      State state = inside
                        ? R::lift(static_cast<const typename R::Input*>(task.in)[offsets[0] + i * lines.in_stride], i)
                        : R::identity();
      if (member == 0) state = R::combine(carry, state);
      carry = state;
      for (int reach = 1; task.team > 1; reach *= 2) {
        __syncthreads();
        states[threadIdx.x] = state;
        __syncthreads();
        if (reach == task.team) {
          carry = states[threadIdx.x - member + task.team - 1];
          break;
        }
        if (member >= reach) state = R::combine(states[threadIdx.x - reach], state);
      }
      if (inside && task.out)
        static_cast<typename R::Output*>(task.out)[offsets[1] + i * lines.out_stride] = R::finish(state, 1);
    }
    if (exists && !task.out && member == 0) totals[blockIdx.y] = carry;
  }
}

}  // namespace

void scan(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Lines lines(inputs[0], outputs[0], op.get<attr::Along>().axis);
  const int team = lines.out_stride > 1 && lines.starts.count >= 1024 ? 1 : team_for(lines.length, block_size);
  const unsigned blocks = blocks_for(queue, lines.starts.count * team);
  const std::int64_t pieces = std::max<std::int64_t>(
      std::min<std::int64_t>(lines.length / (16 * block_size), 4 * queue.multiprocessors / blocks), 1);
  Task task{lines, inputs[0].data(), nullptr, nullptr, ceil_div(lines.length, pieces), team};
  visit_accumulator(op.id, inputs[0].dtype, [&]<class R> {
    const dim3 grid(blocks, static_cast<unsigned>(pieces));
    if (pieces > 1) {
      task.totals = queue.scratch<typename R::State>(lines.starts.count * pieces);
      launch(queue, scan_kernel<R>, grid, block_size, task);
    }
    task.out = outputs[0].data();
    launch(queue, scan_kernel<R>, grid, block_size, task);
  });
}

}  // namespace kindling::detail::cuda
