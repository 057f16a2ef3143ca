#pragma once

// The CPU's kernels, a file for each family. Their ops have been checked, and their outputs are not empty.

#include "kindling/detail/op_table.hpp"

namespace kindling::detail::cpu {

using Kernel = void(const Op& op, Inputs inputs, Inputs outputs);

Kernel elementwise;
/// `from` broadcasts and may be a scalar; `to` may be any view.
void copy(const Value& from, const Value& to);

Kernel arange, random;
Kernel reduce, scan;
Kernel argsort, searchsorted;
Kernel check, check_index, gather, scatter;
Kernel pack_bits, unpack_bits, hamming_distance;
Kernel matmul;
Kernel softmax, normalize, normalize_columns;
Kernel convolution, pool;
Kernel attention, recurrence;
Kernel cross_entropy;
Kernel sum_of_squares, adam;

}  // namespace kindling::detail::cpu
