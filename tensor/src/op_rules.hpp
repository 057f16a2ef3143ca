#pragma once

#include "kindling/detail/op_table.hpp"

/// The shape and dtype rules of the op table. Each checks what the table's own columns do not.
namespace kindling::detail::rules {

using Rule = Values(const Op& op, Inputs inputs);

// Elementwise, named after the dtype of their results.
Rule same, boolean, i32, cast;
Rule reshape, expand, permute, slice, unfold, bitcast, to_device;
Rule creation, random;
Rule reduction, scan, argsort, searchsorted;
Rule check, check_index, gather, scatter, slice_put, cat;
Rule pack_bits, unpack_bits, hamming_distance, matmul;
Rule assign, custom;
Rule linear, softmax, normalize, normalize_columns, cross_entropy, sum_of_squares, adam;
Rule convolution, weight_gradient, pool, pool_gradient;
Rule attention, attention_gradient, recurrence, recurrence_gradient;

/// Throws unless the columns of `a` match the rows of `b`; either may be a vector.
void check_multipliable(const Shape& a, const Shape& b);

}  // namespace kindling::detail::rules

/// The coarse ops, in terms of other ops.
namespace kindling::detail::decompositions {

rules::Rule linear, softmax, softmax_gradient, normalize, normalize_gradient, normalize_columns, cross_entropy;
rules::Rule sum_of_squares, adam;
rules::Rule convolution, transposed_convolution, weight_gradient, pool;
rules::Rule attention, recurrence;
/// For 16-bit floats: the same op in f32, rounded once.
rules::Rule in_f32;

}  // namespace kindling::detail::decompositions
