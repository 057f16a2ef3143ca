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
Rule linear, softmax, normalize, cross_entropy, adam, assign, custom;

/// Throws unless the columns of `a` match the rows of `b`; either may be a vector.
void check_multipliable(const Shape& a, const Shape& b);

}  // namespace kindling::detail::rules

/// The coarse ops, in terms of other ops.
namespace kindling::detail::decompositions {

rules::Rule linear, softmax, softmax_gradient, normalize, normalize_gradient, cross_entropy, adam;
/// For a primitive that adds up many 16-bit floats: the same op in f32, rounded once.
rules::Rule in_f32;

}  // namespace kindling::detail::decompositions
