// Picks the kernel for a float product, and brings the operands into a form that it takes.

#include "cuda/gpu.hpp"
#include "cuda/queue.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail::cuda {
namespace {

bool suits_blas(const Value& x) {
  const IndexSpace<1> batch(x.shape.between(0, x.rank() - 2), {x.strides});
  const std::int64_t rows = x.shape[-2];
  const std::int64_t columns = x.shape[-1];
  return batch.rank == 1 && batch.strides[0][0] >= 0 &&
         (is_stored_by_rows({nullptr, x.strides[-2], x.strides[-1]}, rows, columns) ||
          is_stored_by_rows({nullptr, x.strides[-1], x.strides[-2]}, columns, rows));
}

bool is_in_whole_units(const MatrixProduct& product) {
  const auto suits = [](const Matrix& x) {
    return reinterpret_cast<std::uintptr_t>(x.data) % 16 == 0 && std::max(x.row_stride, x.column_stride) % 8 == 0;
  };
  return product.n % 8 == 0 && product.k % 8 == 0 && suits(product.a) && suits(product.b);
}

}  // namespace

void multiply_floats(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  if (queue.uses_tf32(outputs[0].dtype) && multiply_if_small(queue, {op, inputs, outputs[0]})) return;
  SmallVector<Value, 3> operands;
  for (const Value& x : inputs) {
    const bool is_bias = operands.size() == 2;
    const bool suits =
        is_bias ? x.is_contiguous() && reinterpret_cast<std::uintptr_t>(x.data()) % 16 == 0 : suits_blas(x);
    operands.push_back(suits ? x : queue.dense_copy(x));
  }
  MatrixProduct product(op, operands, outputs[0]);
  Blas& blas = queue.gpu.blas();
  // For 16-bit rows that are not whole 16-byte units, the library adds a bias after rounding, and so rounds twice.
  const bool rounds_twice = product.bias.data && size_of(product.dtype) == 2 && !is_in_whole_units(product);
  if (!rounds_twice && blas.multiply(queue, product, false)) return;
  if (std::exchange(product.bias.data, nullptr)) {  // Then the product is added to the bias instead.
    copy(queue, inputs[2], outputs[0]);
    if (blas.multiply(queue, product, true)) return;
  }
  fail(op.name(), "cuBLASLt has no kernel for ", product.dtype, " ", inputs[0].shape, " by ", inputs[1].shape);
}

}  // namespace kindling::detail::cuda
