// The commonest elementwise ops on contiguous f32 and bf16 tensors. Each has a kernel of its own, which needs few
// registers, so that a multiprocessor keeps enough 16-byte accesses in flight. A thread takes two of those.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "src/elementwise_ops.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int packs_in_flight = 2;

template <OpId... Ids>
struct OpSet {};
using CommonOps =
    OpSet<OpId::add, OpId::sub, OpId::mul, OpId::div, OpId::relu, OpId::sigmoid, OpId::tanh, OpId::gelu,
          OpId::gelu_tanh, OpId::sigmoid_gradient, OpId::tanh_gradient, OpId::gelu_gradient, OpId::gelu_tanh_gradient>;

struct Unchanged {
  static constexpr int arity = 1;
  static __device__ float apply(float x, float, float) { return x; }
};

/// The op as it is computed for a result of type `T`.
template <OpId Id, class T>
struct Function : Elementwise<Id> {};

// With the exact exponential, arithmetic would bound these two instead of memory.
template <>
struct Function<OpId::gelu_tanh, BFloat16> : Elementwise<OpId::gelu_tanh> {
  static __device__ float apply(float x, float, float) { return scalar::gelu_tanh<float, true>(x); }
};
template <>
struct Function<OpId::gelu_tanh_gradient, BFloat16> : Elementwise<OpId::gelu_tanh_gradient> {
  static __device__ float apply(float g, float x, float) { return scalar::gelu_tanh_gradient<float, true>(g, x); }
};

template <class F, class In, class Out, int Size>
__global__ void __launch_bounds__(block_size) dense_kernel(Source a, Source b, Out* out, std::int64_t count) {
  const std::int64_t first = (std::int64_t{blockIdx.x} * packs_in_flight * block_size + threadIdx.x) * Size;
  const Source sources[] = {a, b};
  Pack<In, Size> packs[packs_in_flight][2] = {};
  await_earlier_kernels();
#pragma unroll
  for (int i = 0; i < packs_in_flight * F::arity; ++i) {
    const std::int64_t at = first + i / F::arity * block_size * Size;
    if (const auto* in = static_cast<const In*>(sources[i % F::arity].data); in && at < count)
      packs[i / F::arity][i % F::arity] = load_pack<Size>(in + at);
  }
#pragma unroll
  for (int i = 0; i < packs_in_flight; ++i) {
    Pack<float, Size> results;
#pragma unroll
    for (int j = 0; j < Size; ++j) {
      const auto operand = [&](int k) {
        return sources[k].data ? float{packs[i][k].at[j]} : sources[k].scalar<float>();
      };
      results.at[j] = F::apply(operand(0), operand(1), 0.0F);
    }
    if (const std::int64_t at = first + i * block_size * Size; at < count) store_pack(out + at, narrowed<Out>(results));
  }
}

template <class F, class In, class Out>
bool run(Queue& queue, Inputs inputs, const Value& out) {
  constexpr int size = std::min(pack_size<In>, pack_size<Out>);
  if (out.numel() % size != 0) return false;
  launch_awaiting(queue, dense_kernel<F, In, Out, size>,
                  grid_of(ceil_div(out.numel(), packs_in_flight * block_size * size)), block_size,
                  Source(inputs.front()), Source(inputs.back()), out.data<Out>(), out.numel());
  return true;
}

template <class T, OpId... Ids>
bool run_one_of(OpSet<Ids...>, OpId id, Queue& queue, Inputs inputs, const Value& out) {
  return ((id == Ids && run<Function<Ids, T>, T, T>(queue, inputs, out)) || ...);
}

}  // namespace

bool map_if_dense(Queue& queue, const Op& op, Inputs inputs, const Value& out) {
  const auto is_dense = [&](const Value& x) {
    return x.is_scalar || (x.numel() == out.numel() && x.is_contiguous() && are_aligned(16, x.data()));
  };
  if (!std::ranges::all_of(inputs, is_dense)) return false;
  const std::pair dtypes(operand_dtype(op, inputs), out.dtype);
  using enum DType;
  if (dtypes == std::pair(f32, f32)) return run_one_of<float>(CommonOps(), op.id, queue, inputs, out);
  if (dtypes == std::pair(bf16, bf16)) return run_one_of<BFloat16>(CommonOps(), op.id, queue, inputs, out);
  if (op.id != OpId::cast) return false;
  if (dtypes == std::pair(f32, bf16)) return run<Unchanged, float, BFloat16>(queue, inputs, out);
  return dtypes == std::pair(bf16, f32) && run<Unchanged, BFloat16, float>(queue, inputs, out);
}

}  // namespace kindling::detail::cuda
