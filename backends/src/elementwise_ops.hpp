#pragma once

// Joins the rows of the op list to their scalar functions, for backends to generate kernels from.

#include "kindling/detail/op_table.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail {

/// `Elementwise<id>::apply(a, b, c)` computes one element, and ignores the operands beyond its `arity`.
template <OpId Id>
struct Elementwise;

#define KINDLING_OPERANDS_1 a
#define KINDLING_OPERANDS_2 a, b
#define KINDLING_OPERANDS_3 a, b, c
#define KINDLING_ELEMENTWISE(name, count, kinds, result)                                      \
  template <>                                                                                 \
  struct Elementwise<OpId::name> {                                                            \
    static constexpr int arity = count;                                                       \
    template <class T>                                                                        \
    static constexpr bool takes = accepts(Accepts::kinds, kind_of(dtype_of<T>));              \
    template <class T>                                                                        \
    static KINDLING_HOST_DEVICE auto apply(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) { \
      return scalar::name(KINDLING_OPERANDS_##count);                                         \
    }                                                                                         \
  };
KINDLING_ELEMENTWISE_OPS(KINDLING_ELEMENTWISE)
#undef KINDLING_ELEMENTWISE
#undef KINDLING_OPERANDS_3
#undef KINDLING_OPERANDS_2
#undef KINDLING_OPERANDS_1

/// The listed ops come first among the ids.
inline constexpr int listed_op_count = static_cast<int>(OpId::where);

}  // namespace kindling::detail
