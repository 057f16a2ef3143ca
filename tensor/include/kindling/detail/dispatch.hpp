#pragma once

#include <utility>

#include "kindling/backend.hpp"
#include "kindling/detail/op_table.hpp"
#include "kindling/scalar.hpp"

namespace kindling::detail {

/// The one way from a tensor function to a backend, for every kind. It runs the op on the outermost device among the
/// inputs' and `also`, and throws if they are on different hardware.
Values dispatch(const Op& op, Inputs inputs, Backend* also = nullptr);

/// `dispatch` for an op with one output.
template <class... Arguments>
Value run_op(const Op& op, Arguments&&... inputs) {
  const Value list[] = {std::forward<Arguments>(inputs)...};
  return std::move(dispatch(op, list)[0]);
}

/// Whether this is a coarse op that the hardware cannot execute in the dtype of its inputs.
bool lacks_kernel(const Hardware& hardware, const Op& op, Inputs inputs);
/// Whether `dispatch` would run this op as its decomposition.
bool is_decomposed(const Op& op, Inputs inputs);

/// Throws, in the name of `who`, if the array is undefined or a placeholder that outlived its recording.
void check_usable(std::string_view who, const Array& array);

/// "Tensor", "IntTensor" or "BoolTensor".
const char* tensor_type_name(Kind kind);

/// A host number as an input for an op on tensors of `dtype`. Throws, in the name of `who`, if it does not fit.
Value make_scalar(std::string_view who, Scalar number, DType dtype);
/// Writes one element of `dtype`. Throws likewise.
void store(std::string_view who, Scalar number, DType dtype, void* element);
Scalar load(DType dtype, const void* element);

/// Fails like a bad index, with this message, unless every element of the bool `condition` is true.
void check(const Value& condition, const char* message);

/// `x` without its history.
inline Value detached(const Array& x) { return x; }

}  // namespace kindling::detail
