// A small recurrence is bound by latency, so one launch does all of it: a block takes one row through every step, and
// reads the weight from cache each time. With more gates than a block has threads, or more rows than fit on the GPU at
// once, each step is a matrix product and a launch for the cell.

#include "src/recurrence.hpp"

#include "cuda/launch.cuh"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int threads = 1024;

struct Unit {
  static __device__ float load(const float* from) { return *from; }
  static __device__ void store(float* to, float x) { *to = x; }
  static __device__ float zero() { return 0; }
  static __device__ float sigmoid(float x) { return scalar::sigmoid(x); }
  static __device__ float tanh(float x) { return scalar::tanh(x); }
  static __device__ float unless_off(float y, float x) { return y <= 0 ? 0 : x; }
};

/// The block's product of `row` [depth] and `weight` [depth, columns], in shared memory. Threads beyond one for each
/// column share out the depth. `row` may have just been written by the block.
__device__ const float* multiply_row(const float* row, const float* weight, int depth, int columns) {
  __shared__ float factors[threads];
  __shared__ float sums[threads];
  const int own = threadIdx.x;
  const int slices = min(threads / columns, (depth + 7) / 8);
  __syncthreads();
  if (own < depth) factors[own] = row[own];
  __syncthreads();
  float sum = 0;
  if (own < slices * columns) {
#pragma unroll 16
    for (int k = own / columns; k < depth; k += slices)
      sum = fmaf(factors[k], __ldg(weight + k * columns + own % columns), sum);
    sums[own] = sum;
  }
  __syncthreads();
  if (own < columns) {
    for (int slice = 1; slice < slices; ++slice) sum += sums[slice * columns + own];
    sums[own] = sum;
  }
  __syncthreads();
  return sums;
}

__global__ void __launch_bounds__(threads) unroll_kernel(const __grid_constant__ RecurrenceProblem p) {
  for (std::int64_t step = 0; step < p.steps; ++step) {
    const float* product = multiply_row(p.state_before(step) + blockIdx.x * p.hidden, p.weight, p.hidden, p.gates);
    if (threadIdx.x < p.hidden) p.advance(Unit(), step, blockIdx.x, threadIdx.x, product);
  }
}

__global__ void __launch_bounds__(threads) unroll_backward_kernel(const __grid_constant__ RecurrenceGradientProblem p) {
  const float* product = nullptr;
  for (std::int64_t step = p.steps - 1; step >= -1; --step) {
    if (step < p.steps - 1)
      product = multiply_row(p.share_after(step) + blockIdx.x * p.gates, p.weight, p.gates, p.hidden);
    if (threadIdx.x < p.hidden) p.retreat(Unit(), step, blockIdx.x, threadIdx.x, product);
  }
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

bool fits_one_launch(const Queue& queue, const RecurrenceSizes& sizes) {
  return sizes.gates <= threads && sizes.rows <= queue.multiprocessors;
}

void forward(Queue& queue, const RecurrenceProblem& p, Inputs inputs, Inputs outputs) {
  if (fits_one_launch(queue, p)) return launch(queue, unroll_kernel, grid_of(p.rows), threads, p);
  Products products(queue, inputs[1], p.rows);
  for (std::int64_t step = 0; step < p.steps; ++step) {
    const float* product = products.of(step == 0 ? inputs[3] : at_step(outputs[0], step - 1));
    for_each(queue, p.rows * p.hidden, Advance{p, step, product});
  }
}

void backward(Queue& queue, const RecurrenceGradientProblem& p, Inputs inputs, Inputs outputs) {
  if (fits_one_launch(queue, p)) return launch(queue, unroll_backward_kernel, grid_of(p.rows), threads, p);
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
