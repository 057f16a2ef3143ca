#include "src/decompositions/precision.hpp"

namespace kindling::detail::decompositions {

Values in_f32(const Op& op, Inputs inputs) {
  Values wide;
  for (const Value& input : inputs) wide.push_back(cast(input, compute_dtype(input.dtype)));
  return narrowed(Tensor(dispatch(op, wide)[0]), inputs[0].dtype);
}

}  // namespace kindling::detail::decompositions
