// A small recurrence is bound by latency, so one launch does all of it. A cluster of blocks takes one row through every
// step, with the weight in its registers: each thread holds four columns of it, 32 deep. Those are one unit's gates, or
// on the way back four units. Only the state, or its gradient, passes between the threads. That goes up to 256 hidden
// units, or to 64 without clusters. With more, or with many rows, each step is a matrix product and a launch for the
// cell.

#include "src/recurrence.hpp"

#include "cuda/cluster.cuh"
#include "cuda/gpu.hpp"
#include "cuda/packs.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int most_gates = 4;
constexpr int most_slots = 6;
constexpr int held_depth = 32;
constexpr int most_threads = 256;
constexpr int units_of_clustered_block = 32;
constexpr int units_of_lone_block = 64;
constexpr int most_units = largest_cluster * units_of_clustered_block;

struct Unit {
  static __device__ float load(const float* from) { return *from; }
  static __device__ void store(float* to, float x) { *to = x; }
  static __device__ float zero() { return 0; }
  /// The quick division has no branch, so the gates overlap. It is within 2 ulp for such divisors.
  static __device__ float sigmoid(float x) {
    const float e = expf(-fabsf(x));
    return __fdividef(x < 0 ? e : 1, 1 + e);
  }
  static __device__ float tanh(float x) { return tanhf(x); }
  static __device__ float unless_off(float y, float x) { return y <= 0 ? 0 : x; }
};

/// Where an element of a row lies in shared memory. The gaps spread a team's reads over the banks.
__host__ __device__ constexpr int padded(int position) { return position + position / held_depth * 4; }

/// A thread's part of four columns of a matrix. The threads of its team have the other depths.
class Columns {
 public:
  /// `element(first, i, column)` is at depth `first + i`.
  template <class F>
  __device__ Columns(int team, F element) : team_(team), first_((threadIdx.x & (team - 1)) * held_depth) {
#pragma unroll
    for (int i = 0; i < held_depth; ++i) {
#pragma unroll
      for (int column = 0; column < 4; ++column) held_[i][column] = element(first_, i, column);
    }
  }

  /// Gives all of the team the product of a row in shared memory with the columns.
  __device__ void multiply(const float* row, float (&sums)[4]) const {
    const auto factors = load_pack<held_depth>(row + padded(first_));
    for (float& sum : sums) sum = 0;
#pragma unroll
    for (int i = 0; i < 4 * held_depth; ++i) sums[i % 4] = fmaf(factors.at[i / 4], held_[i / 4][i % 4], sums[i % 4]);
#pragma unroll
    for (int reach = 1; reach < 32; reach *= 2) {
      if (reach >= team_) break;
      for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, reach);
    }
  }

 private:
  int team_, first_;
  float held_[held_depth][4];
};

/// The hidden unit of a thread. A few twins compute each, and share out the sending of their result. `abreast`
/// neighbouring threads have different units.
struct Seat {
  __device__ Seat(int hidden, int twins, int abreast) : twins(twins) {
    const int number = blockIdx.x * blockDim.x + threadIdx.x;
    unit = number / (abreast * twins) * abreast + number % abreast;
    twin = number / abreast % twins;
    is_taken = unit < hidden;
    writes = is_taken && twin == 0;
    warp_works = __any_sync(~0U, is_taken);
  }

  template <class Vector, int Size>
  __device__ void send(Vector& vector, int round, const float (&values)[Size]) const {
#pragma unroll 1
    for (int block = twin; is_taken && block < gridDim.x; block += twins)
      vector.write(round, block, padded(Size * unit), values);
  }

  int twins, unit, twin;
  bool is_taken, writes, warp_works;
};

/// One unit's values in a sequence [steps, rows, count, hidden], a step after another in either direction.
template <class T>
class Cursor {
 public:
  /// One that is not `active` reads zeros and writes nothing.
  __device__ Cursor(const RecurrenceSizes& sizes, T* sequence, int count, int unit, bool forwards, bool active)
      : at_(sequence + ((forwards ? 0 : sizes.steps - 1) * sizes.rows + blockIdx.y) * count * sizes.hidden + unit),
        jump_((forwards ? 1 : -1) * sizes.rows * count * sizes.hidden),
        hidden_(sizes.hidden),
        count_(active ? count : 0) {}

  template <int Size>
  __device__ void read(float (&values)[Size]) {
#pragma unroll
    for (int i = 0; i < Size; ++i) values[i] = i < count_ ? __ldg(at_ + i * hidden_) : 0;
    at_ += jump_;
  }

  template <int Size>
  __device__ void write(const float (&values)[Size]) {
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      if (i < count_) at_[i * hidden_] = values[i];
    }
    at_ += jump_;
  }

 private:
  T* at_;
  int jump_, hidden_, count_;
};

// The kernels run the cell on a problem of one unit and one step, whose arrays are registers. They fetch what it needs
// a step ahead.

__global__ void __launch_bounds__(most_threads, 1)
    unroll_kernel(const __grid_constant__ RecurrenceProblem p, int twins) {
  __shared__ SharedVector<padded(most_units)> state;
  const int hidden = p.hidden;
  const int steps = p.steps;
  const int gate_count = p.gates / hidden;
  const Seat seat(hidden, twins, 1);
  const int own_gates = seat.is_taken ? gate_count : 0;
  const std::int64_t own = blockIdx.y * hidden + seat.unit;
  const Columns columns(twins, [&](int first, int i, int gate) {
    const int k = first + i;
    return k < hidden && gate < own_gates ? __ldg(p.weight + ((k * gate_count + gate) * hidden + seat.unit)) : 0;
  });

  float h[1] = {seat.is_taken ? p.first_h[own] : 0};
  float c = seat.is_taken ? p.first_c[own] : 0;
  float bias[most_gates], given[most_gates], upcoming[most_gates], product[most_gates], trace[most_slots] = {};
  RecurrenceProblem cell = p;
  cell.hidden = 1;
  cell.given = given;
  cell.bias = bias;
  cell.first_h = cell.states = h;
  cell.first_c = cell.c = &c;
  cell.trace = trace;
  for (int i = 0; i < most_gates; ++i) bias[i] = i < own_gates ? p.bias[i * hidden + seat.unit] : 0;
  Cursor inputs(p, p.given, gate_count, seat.unit, true, seat.is_taken);
  Cursor states(p, p.states, 1, seat.unit, true, seat.writes);
  Cursor traces(p, p.trace, p.slots, seat.unit, true, seat.writes);
  inputs.read(upcoming);

  state.open();
  seat.send(state, 0, h);
  for (int step = 0; step < steps && seat.warp_works; ++step) {
    for (int i = 0; i < most_gates; ++i) given[i] = upcoming[i];
    if (step + 1 < steps) inputs.read(upcoming);
    columns.multiply(state.read(step, hidden), product);
    cell.advance(Unit(), 0, 0, 0, product);
    if (step + 1 < steps) seat.send(state, step + 1, h);
    states.write(h);
    traces.write(trace);
  }
  if (seat.writes && p.cell == attr::RecurrentCell::lstm) p.c[own] = c;
  state.close();
}

__global__ void __launch_bounds__(most_threads, 1)
    unroll_backward_kernel(const __grid_constant__ RecurrenceGradientProblem p, int twins) {
  __shared__ SharedVector<padded(most_gates * most_units)> shares;  // [units, gates]
  const int hidden = p.hidden;
  const int steps = p.steps;
  const int gate_count = p.gates / hidden;
  const bool has_memory = p.cell == attr::RecurrentCell::lstm;
  const bool has_two_shares = p.cell == attr::RecurrentCell::gru;
  const Seat seat(hidden, twins, 4);
  const std::int64_t own = blockIdx.y * hidden + seat.unit;
  const Columns columns(4 * twins, [&](int first, int i, int column) {
    const int from = first / most_gates + i / most_gates;
    const int to = seat.unit / 4 * 4 + column;
    const bool exists = from < hidden && i % most_gates < gate_count && to < hidden;
    return exists ? __ldg(p.weight + ((i % most_gates * hidden + from) * hidden + to)) : 0;
  });

  float product = 0;
  float dh = 0;
  float dc = seat.is_taken && has_memory ? p.last_dc[own] : 0;
  float gradient, trace[most_slots], upcoming_gradient[1], upcoming_trace[most_slots];
  float input_share[most_gates] = {}, state_share[most_gates] = {};
  RecurrenceGradientProblem cell = p;
  cell.hidden = 1;
  cell.steps = 2;  // so that it takes the product
  cell.gradient = &gradient;
  cell.trace = trace;
  cell.input_share = input_share;
  cell.state_share = state_share;
  cell.dh = &dh;
  cell.dc = &dc;
  Cursor gradients(p, p.gradient, 1, seat.unit, false, seat.is_taken);
  Cursor traces(p, p.trace, p.slots, seat.unit, false, seat.is_taken);
  Cursor input_shares(p, p.input_share, gate_count, seat.unit, false, seat.writes);
  Cursor state_shares(p, p.state_share, gate_count, seat.unit, false, seat.writes);
  const auto fetch = [&] {
    gradients.read(upcoming_gradient);
    traces.read(upcoming_trace);
  };
  fetch();

  shares.open();
  for (int round = 0; round < steps && seat.warp_works; ++round) {
    gradient = upcoming_gradient[0];
    for (int i = 0; i < most_slots; ++i) trace[i] = upcoming_trace[i];
    cell.retreat(Unit(), 0, 0, 0, &product);
    for (int i = 0; i < most_gates; ++i) state_share[i] = has_two_shares ? state_share[i] : input_share[i];
    seat.send(shares, round, state_share);
    if (round + 1 < steps) fetch();
    input_shares.write(input_share);
    if (has_two_shares) state_shares.write(state_share);

    float sums[4];
    columns.multiply(shares.read(round, most_gates * hidden), sums);
    for (int i = 0; i < 4; ++i) product = i == seat.unit % 4 ? sums[i] : product;
  }
  if (seat.writes) p.dh[own] = product + dh;
  if (seat.writes && has_memory) p.dc[own] = dc;
  shares.close();
}

struct Advance {
  __device__ void operator()(std::int64_t i) const {
    p.advance(Unit(), step, i / p.hidden, i % p.hidden, products + i / p.hidden * p.gates);
  }

  RecurrenceProblem p;
  std::int64_t step;
  const float* products;
};

struct Retreat {
  __device__ void operator()(std::int64_t i) const {
    p.retreat(Unit(), step, i / p.hidden, i % p.hidden, products + i / p.hidden * p.hidden);
  }

  RecurrenceGradientProblem p;
  std::int64_t step;
  const float* products;
};

/// One step of a contiguous sequence.
Value at_step(Value sequence, std::int64_t step) {
  const Shape shape = sequence.shape.between(1, 3);
  const std::int64_t offset = sequence.offset + step * shape.numel();
  static_cast<Layout&>(sequence) = Layout::dense(shape, sequence.dtype);
  sequence.offset = offset;
  return sequence;
}

/// Multiplies each step's rows by the weight. The products run in turn, so they all use one set of scratch buffers.
class Products final : Queue {
 public:
  Products(Queue& outer, const Value& weight, std::int64_t rows)
      : Queue(outer.gpu), outer_(outer), weight_(weight), result_(outer.scratch({rows, weight.shape[1]}, DType::f32)) {
    stream = outer.stream;
  }

  const float* of(const Value& rows) {
    taken_ = 0;
    const Value factors[] = {rows, weight_};
    multiply_floats(*this, OpId::matmul, factors, {&result_, 1});
    return result_.data<float>();
  }

 private:
  void launch_awaiting(const void* kernel, dim3 blocks, int threads, void** arguments) override {
    outer_.launch_awaiting(kernel, blocks, threads, arguments);
  }

  StorageRef scratch_storage(std::size_t bytes) override {
    if (taken_ == buffers_.size()) buffers_.emplace_back();
    StorageRef& buffer = buffers_[taken_++];
    if (!buffer || buffer->bytes < bytes) buffer = outer_.scratch({bytes}, DType::u8).storage;
    return buffer;
  }

  Queue& outer_;
  Value weight_, result_;
  std::vector<StorageRef> buffers_;
  std::size_t taken_ = 0;
};

/// Launches one of the kernels above if the recurrence suits them, and tells whether it did.
template <class Problem>
bool unroll_if_small(const Queue& queue, void (*kernel)(Problem, int), const Problem& p) {
  if (p.hidden > (queue.gpu.code_version() >= 90 ? most_units : units_of_lone_block)) return false;
  const int twins = team_for(ceil_div(p.hidden, held_depth), most_units / held_depth);
  const std::int64_t units = p.hidden > units_of_lone_block ? units_of_clustered_block : p.hidden;
  const std::int64_t blocks = ceil_div(p.hidden, units);
  const std::int64_t threads = 32 * ceil_div(units * twins, 32);
  // The rows go in waves. More than a few take longer than two launches a step, and each loads the weight anew.
  const std::int64_t waves = ceil_div(p.rows * blocks * threads, most_threads * queue.multiprocessors);
  if (waves > std::min<std::int64_t>(p.steps, 4) || p.steps > std::numeric_limits<int>::max()) return false;
  launch_clusters(queue, kernel, grid_of(p.rows), grid_of(blocks), static_cast<int>(threads), p, twins);
  return true;
}

void forward(Queue& queue, const RecurrenceProblem& p, Inputs inputs, Inputs outputs) {
  if (unroll_if_small(queue, unroll_kernel, p)) return;
  Products products(queue, inputs[1], p.rows);
  for (std::int64_t step = 0; step < p.steps; ++step) {
    const float* product = products.of(step == 0 ? inputs[3] : at_step(outputs[0], step - 1));
    for_each(queue, p.rows * p.hidden, Advance{p, step, product});
  }
}

void backward(Queue& queue, const RecurrenceGradientProblem& p, Inputs inputs, Inputs outputs) {
  if (unroll_if_small(queue, unroll_backward_kernel, p)) return;
  Products products(queue, inputs[1], p.rows);
  const Value& shares = outputs[p.state_share == p.input_share ? 0 : 1];
  for (std::int64_t step = p.steps - 1; step >= -1; --step) {
    const float* product = step < p.steps - 1 ? products.of(at_step(shares, step + 1)) : nullptr;
    for_each(queue, p.rows * p.hidden, Retreat{p, step, product});
  }
}

}  // namespace

void recurrence(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  if (op.id == OpId::recurrence) return forward(queue, {op, inputs, outputs}, inputs, outputs);
  backward(queue, {op, inputs, outputs}, inputs, outputs);
}

}  // namespace kindling::detail::cuda
