// The commonest elementwise ops on contiguous f32, bf16 and bool tensors. Each has a kernel of its own, which needs few
// registers, so that a multiprocessor keeps enough 16-byte accesses in flight. A thread takes two of those.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "cuda/rough_ops.hpp"
#include "src/elementwise_ops.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int packs_in_flight = 2;

/// Ops from operands of type `In` to a result of type `Out`.
template <class In, class Out, OpId... Ids>
struct OpSet {};
template <class T>
using Arithmetic =
    OpSet<T, T, OpId::add, OpId::sub, OpId::mul, OpId::div, OpId::relu, OpId::sigmoid, OpId::tanh, OpId::gelu,
          OpId::gelu_tanh, OpId::sigmoid_gradient, OpId::tanh_gradient, OpId::gelu_gradient, OpId::gelu_tanh_gradient>;
template <class In, class Out>
using Cast = OpSet<In, Out, OpId::cast>;
using Comparisons = OpSet<float, bool, OpId::lt, OpId::le, OpId::gt, OpId::ge>;
using Logic = OpSet<bool, bool, OpId::bitwise_not, OpId::bitwise_and, OpId::bitwise_or, OpId::bitwise_xor>;

/// The op as it is computed for a result of type `T`.
template <OpId Id, class T, bool Rough = is_rough(Id, dtype_of<T>)>
struct Function : Elementwise<Id> {};

template <OpId Id, class T>
struct Function<Id, T, true> : Elementwise<Id> {
  static __device__ float apply(float a, float b, float) { return apply_roughly(Id, a, b); }
};

template <class T>
struct Function<OpId::cast, T, false> {
  static constexpr int arity = 1;
  static __device__ float apply(float x, float, float) { return x; }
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

}  // namespace

bool map_if_dense(Queue& queue, const Op& op, Inputs inputs, const Value& out) {
  const auto is_dense = [&](const Value& x) {
    return x.is_scalar || (x.numel() == out.numel() && x.is_contiguous() && are_aligned(16, x.data()));
  };
  if (!std::ranges::all_of(inputs, is_dense)) return false;
  const DType operand = operand_dtype(op, inputs);
  const auto run_one_of = [&]<class In, class Out, OpId... Ids>(OpSet<In, Out, Ids...>) {
    return operand == dtype_of<In> && out.dtype == dtype_of<Out> &&
           ((op.id == Ids && run<Function<Ids, Out>, In, Out>(queue, inputs, out)) || ...);
  };
  return run_one_of(Arithmetic<float>()) || run_one_of(Arithmetic<BFloat16>()) || run_one_of(Cast<float, BFloat16>()) ||
         run_one_of(Cast<BFloat16, float>()) || run_one_of(Comparisons()) || run_one_of(Logic());
}

}  // namespace kindling::detail::cuda
