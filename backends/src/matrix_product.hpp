#pragma once

#include <cstdint>

#include "kindling/detail/op_table.hpp"
#include "src/index_space.hpp"

namespace kindling::detail {

/// A strided matrix. Strides count elements.
struct Matrix {
  const std::byte* data;
  std::int64_t row_stride, column_stride;
};

/// A `matmul` or a `linear`: contiguous `out` [batch, m, n] = `a` [m, k] times `b` [k, n], plus `bias` in each row.
struct MatrixProduct {
  MatrixProduct(const Op& op, Inputs inputs, const Value& output)
      : dtype(output.dtype),
        m(output.shape[-2]),
        n(output.shape[-1]),
        k(inputs[0].shape[-1]),
        a{inputs[0].data(), inputs[0].strides[-2], inputs[0].strides[-1]},
        b{inputs[1].data(), inputs[1].strides[-2], inputs[1].strides[-1]},
        bias{inputs.size() == 3 ? inputs[2].data() : nullptr, 0, inputs.size() == 3 ? inputs[2].strides[0] : 0},
        out(output.data()),
        batch(output.shape.between(0, output.rank() - 2), {inputs[0].strides, inputs[1].strides}) {
    if (op.id == OpId::linear) std::swap(b.row_stride, b.column_stride);
  }

  DType dtype;
  std::int64_t m, n, k;
  Matrix a, b, bias;
  std::byte* out;
  IndexSpace<2> batch;  ///< the offsets of each pair of matrices
};

}  // namespace kindling::detail
