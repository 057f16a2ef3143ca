// Built once for each instruction set. The table is its only symbol that the rest of the library sees.

#include <utility>

#include "cpu/kernel_table.hpp"
#include "cpu/simd/attention.hpp"
#include "cpu/simd/gemm.hpp"
#include "cpu/simd/hamming.hpp"
#include "cpu/simd/recurrence.hpp"
#include "cpu/simd/rows.hpp"
#include "cpu/simd/sums.hpp"
#include "cpu/simd/vector_math.hpp"
#include "cpu/simd/windows.hpp"
#include "kindling/detail/visit_dtype.hpp"

namespace kindling::detail::cpu {
namespace {

/// Compilers vectorise bytes better than bools.
template <class T>
using InMemory = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <OpId Id, class T>
void elementwise_loop(void* output, const void* const* inputs, std::int64_t count) {
  using Function = Elementwise<Id>;
  auto* out = static_cast<InMemory<decltype(Function::apply(T(), T(), T()))>*>(output);
  const auto* a = static_cast<const InMemory<T>*>(inputs[0]);
  const auto* b = static_cast<const InMemory<T>*>(inputs[Function::arity > 1 ? 1 : 0]);
  const auto* c = static_cast<const InMemory<T>*>(inputs[Function::arity - 1]);
  std::int64_t i = 0;
  // One instruction for each vector would be outweighed by the loop around it.
  if constexpr (sizeof(T) == 4 && (Id <= OpId::mul || (Id >= OpId::bitwise_not && Id <= OpId::shift_right))) {
    for (constexpr int block = 4 * lanes<float>; i + block <= count; i += block) {
      KINDLING_INDEPENDENT
      for (int j = 0; j < block; ++j) out[i + j] = Function::template apply<T>(a[i + j], b[i + j], c[i + j]);
    }
  }
  KINDLING_INDEPENDENT
  for (; i < count; ++i) out[i] = Function::template apply<T>(a[i], b[i], c[i]);
}

template <class T>
void where_loop(void* output, const void* const* inputs, std::int64_t count) {
  auto* out = static_cast<T*>(output);
  const auto* condition = static_cast<const std::uint8_t*>(inputs[0]);
  const auto* a = static_cast<const T*>(inputs[1]);
  const auto* b = static_cast<const T*>(inputs[2]);
  KINDLING_INDEPENDENT
  for (std::int64_t i = 0; i < count; ++i) {
    const T if_true = a[i];
    const T if_false = b[i];
    out[i] = condition[i] != 0 ? if_true : if_false;
  }
}

template <class From, class To>
void cast_loop(void* output, const void* const* inputs, std::int64_t count) {
  auto* out = static_cast<InMemory<To>*>(output);
  const auto* in = static_cast<const From*>(inputs[0]);
  KINDLING_INDEPENDENT
  for (std::int64_t i = 0; i < count; ++i) out[i] = scalar::cast<To>(in[i]);
}

void adam(const AdamStep& shared_step, const AdamSpan& span) {
  const AdamStep step = shared_step;
  const auto [new_parameters, new_means, new_squares, parameters, means, squares, gradients, factor, count] = span;
  KINDLING_INDEPENDENT
  for (std::int64_t i = 0; i < count; ++i) {
    float parameter = parameters[i];
    float mean = means[i];
    float square = squares[i];
    step.apply(parameter, mean, square, gradients[i] * factor);
    new_parameters[i] = parameter;
    new_means[i] = mean;
    new_squares[i] = square;
  }
}

template <OpId Id, class T>
constexpr TileLoop loop_for() {
  if constexpr (scalar::is_half<T> || !Elementwise<Id>::template takes<T>) {
    return nullptr;
  } else if constexpr (std::is_same_v<T, float> && HasVectorMath<Id>) {
    return vector_math_loop<Id>;
  } else {
    return elementwise_loop<Id, T>;
  }
}

/// Integers of one width share the loops that do not care about their sign.
template <class T>
using Signless = typename std::conditional_t<Integer<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T, int... Ids>
constexpr void add_dtype(KernelTable& table, std::integer_sequence<int, Ids...> /*ids*/) {
  constexpr int column = static_cast<int>(dtype_of<T>);
  ((table.elementwise[Ids][column] = loop_for<static_cast<OpId>(Ids), T>()), ...);
  table.where[column] = visit_width(dtype_of<T>, []<class Bits>() -> TileLoop { return where_loop<Bits>; });
  for (int to = 0; to < dtype_count; ++to) {
    table.cast[column][to] = visit_dtype(static_cast<DType>(to), []<class To>() -> TileLoop {
      return cast_loop<InMemory<T>, std::conditional_t<std::is_integral_v<T>, Signless<To>, To>>;
    });
  }
  if constexpr (!scalar::is_half<T>) {
    table.sum_rows[column] = TileSums<InMemory<T>>::of_rows;
    table.add_columns[column] = TileSums<InMemory<T>>::add_columns;
  }
  if constexpr (scalar::is_float<T>) table.multiply[column] = Gemm<T>::multiply;
  if constexpr (Integer<T>) table.multiply[column] = multiply_integers<Signless<T>>;
}

constexpr KernelTable make_table() {
  KernelTable table{};
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    visit_dtype(static_cast<DType>(dtype),
                [&]<class T> { add_dtype<T>(table, std::make_integer_sequence<int, listed_op_count>()); });
  }
  constexpr TileLoop exp = loop_for<OpId::exp, float>();
  table.pack = Gemm<float>::pack;
  table.gather_patches = gather_patches;
  table.scatter_patches = scatter_patches;
  table.pool = pool;
  table.softmax = softmax_rows<exp>;
  table.normalize = normalize_rows;
  table.attend = QueryBlock::forward;
  table.attend_backward = QueryBlock::backward;
  table.unroll = unroll;
  table.unroll_backward = unroll_backward;
  table.adam = adam;
  table.hamming = hamming;
  return table;
}

}  // namespace

extern "C" constinit const KernelTable KINDLING_KERNEL_TABLE = make_table();

}  // namespace kindling::detail::cpu
