// The commonest elementwise ops on contiguous f32, bf16 and bool tensors. Each has a kernel of its own, which needs few
// registers, so that a multiprocessor keeps enough 16-byte accesses in flight. A thread takes two of those.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "src/elementwise_ops.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int packs_in_flight = 2;

template <OpId... Ids>
struct OpSet {};
using Arithmetic =
    OpSet<OpId::add, OpId::sub, OpId::mul, OpId::div, OpId::relu, OpId::sigmoid, OpId::tanh, OpId::gelu,
          OpId::gelu_tanh, OpId::sigmoid_gradient, OpId::tanh_gradient, OpId::gelu_gradient, OpId::gelu_tanh_gradient>;
using Cast = OpSet<OpId::cast>;
using Comparisons = OpSet<OpId::lt, OpId::le, OpId::gt, OpId::ge>;
using Logic = OpSet<OpId::bitwise_not, OpId::bitwise_and, OpId::bitwise_or, OpId::bitwise_xor>;

/// The op as it is computed for a result of type `T`.
template <OpId Id, class T>
struct Function : Elementwise<Id> {};

template <class T>
struct Function<OpId::cast, T> {
  static constexpr int arity = 1;
  static __device__ float apply(float x, float, float) { return x; }
};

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
  using C = scalar::Computed<In>;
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
    Pack<scalar::Computed<Out>, Size> results;
#pragma unroll
    for (int j = 0; j < Size; ++j) {
      const auto operand = [&](int k) { return sources[k].data ? C{packs[i][k].at[j]} : sources[k].scalar<C>(); };
      results.at[j] = F::apply(operand(0), operand(1), C{});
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

template <class In, class Out, OpId... Ids>
bool run_one_of(OpSet<Ids...>, const Op& op, Queue& queue, Inputs inputs, const Value& out) {
  return operand_dtype(op, inputs) == dtype_of<In> && out.dtype == dtype_of<Out> &&
         ((op.id == Ids && run<Function<Ids, Out>, In, Out>(queue, inputs, out)) || ...);
}

}  // namespace

bool map_if_dense(Queue& queue, const Op& op, Inputs inputs, const Value& out) {
  const auto is_dense = [&](const Value& x) {
    return x.is_scalar || (x.numel() == out.numel() && x.is_contiguous() && are_aligned(16, x.data()));
  };
  return std::ranges::all_of(inputs, is_dense) &&
         (run_one_of<float, float>(Arithmetic(), op, queue, inputs, out) ||
          run_one_of<BFloat16, BFloat16>(Arithmetic(), op, queue, inputs, out) ||
          run_one_of<float, BFloat16>(Cast(), op, queue, inputs, out) ||
          run_one_of<BFloat16, float>(Cast(), op, queue, inputs, out) ||
          run_one_of<float, bool>(Comparisons(), op, queue, inputs, out) ||
          run_one_of<bool, bool>(Logic(), op, queue, inputs, out));
}

}  // namespace kindling::detail::cuda
