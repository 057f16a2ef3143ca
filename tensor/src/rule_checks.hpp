#pragma once

// What the op table's rules are made of: checks on inputs, and ways to describe outputs.

#include <algorithm>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/op_table.hpp"

namespace kindling::detail::rules {

inline Values one(const Layout& layout) {
  Values outputs;
  static_cast<Layout&>(outputs.emplace_back()) = layout;
  return outputs;
}

inline void append(Values& outputs, const Op& op, const Shape& shape, DType dtype) {
  outputs.emplace_back().make_dense(shape, dtype, op.name());
}

inline Values one(const Op& op, const Shape& shape, DType dtype) {
  Values outputs;
  append(outputs, op, shape, dtype);
  return outputs;
}

inline void need_dtype(const Op& op, const Value& x, DType dtype) {
  if (x.dtype != dtype) fail(op.name(), "got ", x.dtype, " where it needs ", dtype, "; cast it");
}

inline void need_shape(const Op& op, std::string_view role, const Value& x, const Shape& shape) {
  if (x.shape != shape) fail(op.name(), role, " has shape ", x.shape, ", and must have ", shape);
}

inline void need_rank(const Op& op, std::string_view role, const Value& x, int rank) {
  if (x.rank() != rank) fail(op.name(), role, " has shape ", x.shape, ", and must have rank ", rank);
}

inline void need_inputs(const Op& op, Inputs inputs, std::size_t least, std::size_t most) {
  if (inputs.size() < least || inputs.size() > most) fail(op.name(), "cannot take ", inputs.size(), " inputs");
}

inline void need_contiguous(const Op& op, Inputs inputs) {
  if (!std::ranges::all_of(inputs, &Value::is_contiguous)) fail(op.name(), "needs contiguous inputs");
}

inline void need_one_dtype(const Op& op, Inputs inputs) {
  for (const Value& input : inputs) need_dtype(op, input, inputs[0].dtype);
}

}  // namespace kindling::detail::rules
