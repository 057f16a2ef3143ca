#pragma once

#include <memory>

#include "src/matrix_product.hpp"

namespace kindling::detail::cuda {

class Queue;

/// Whether the rows of a [rows, columns] matrix are contiguous and do not overlap.
inline bool is_stored_by_rows(const Matrix& matrix, std::int64_t rows, std::int64_t columns) {
  return (columns == 1 || matrix.column_stride == 1) && (rows == 1 || matrix.row_stride >= columns);
}

/// cuBLASLt, with the choice of kernel for each shape remembered. It starts on first use.
class Blas {
 public:
  Blas();
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  /// Each matrix must be stored by rows or by columns, and the batch evenly spaced. Returns false, having done nothing,
  /// if the library has no kernel for the product. With `accumulate`, it is added to what `out` holds.
  bool multiply(Queue& queue, const MatrixProduct& product, bool accumulate);

 private:
  class Library;
  std::unique_ptr<Library> library_;
};

}  // namespace kindling::detail::cuda
