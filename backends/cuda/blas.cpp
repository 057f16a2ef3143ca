// cuBLASLt thinks in columns, and adds a bias along them. So a row-major `out = a b` is given to it as `outᵀ = bᵀ aᵀ`.

#include "cuda/blas.hpp"

#include <cublasLt.h>

#include <compare>
#include <map>
#include <mutex>
#include <optional>

#include "cuda/queue.hpp"
#include "cuda/runtime.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/modes.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr std::size_t most_workspace = std::size_t{32} << 20;
constexpr std::size_t most_remembered = 1024;
/// Some kernels put the batch on a grid axis that ends at 65,535.
constexpr std::int64_t most_batched = 32768;

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("out of memory: CUDA has none left for cuBLASLt");
  if (status != CUBLAS_STATUS_SUCCESS) fail("matmul", "cuBLASLt failed: ", cublasLtGetStatusString(status));
}

template <class Object, class Setter, class Attribute, class T>
void set(const Object& object, Setter setter, Attribute attribute, const T& value) {
  check_blas(setter(object.get(), attribute, &value, sizeof value));  // NOLINT(bugprone-sizeof-expression)
}

std::uint32_t alignment_of(const void* data, std::int64_t batch_bytes = 0) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data) | static_cast<std::uintptr_t>(batch_bytes) | 16U;
  return static_cast<std::uint32_t>(bits & -bits);
}

/// A matrix as it lies in memory, by columns.
struct Stored {
  std::int64_t rows, columns, leading, batch_stride;
  bool is_transposed;
  std::uint32_t alignment;

  auto operator<=>(const Stored&) const = default;
};

/// The transpose of `matrix` [rows, columns].
Stored transpose_of(const Matrix& matrix, std::int64_t rows, std::int64_t columns, std::int64_t batch_stride,
                    DType dtype) {
  const std::uint32_t alignment = alignment_of(matrix.data, batch_stride * static_cast<std::int64_t>(size_of(dtype)));
  if (is_stored_by_rows(matrix, rows, columns))
    return {columns, rows, rows == 1 ? columns : matrix.row_stride, batch_stride, false, alignment};
  return {rows, columns, columns == 1 ? rows : matrix.column_stride, batch_stride, true, alignment};
}

/// All that the choice of kernel depends on.
struct Problem {
  DType dtype;
  bool tf32;
  std::int32_t batch;
  Stored first, second, out;
  std::uint32_t bias_alignment;  ///< 0 without a bias

  auto operator<=>(const Problem&) const = default;
};

cudaDataType_t data_type(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::f64) return dtype == DType::f32 ? CUDA_R_32F : CUDA_R_64F;
  return dtype == DType::f16 ? CUDA_R_16F : CUDA_R_16BF;
}

using OwnedLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

OwnedLayout layout_of(const Problem& problem, const Stored& matrix) {
  cublasLtMatrixLayout_t raw = nullptr;
  check_blas(cublasLtMatrixLayoutCreate(&raw, data_type(problem.dtype), matrix.rows, matrix.columns, matrix.leading));
  OwnedLayout layout(raw);
  set(layout, cublasLtMatrixLayoutSetAttribute, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, problem.batch);
  set(layout, cublasLtMatrixLayoutSetAttribute, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  return layout;
}

/// A problem described to the library, and the kernel that its heuristic picks. No timing takes part, so results
/// repeat.
struct Choice {
  Choice(cublasLtHandle_t handle, const Problem& problem, const void* bias)
      : first(layout_of(problem, problem.first)),
        second(layout_of(problem, problem.second)),
        out(layout_of(problem, problem.out)) {
    const bool is_double = problem.dtype == DType::f64;
    const cublasComputeType_t single = problem.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t raw_operation = nullptr;
    check_blas(cublasLtMatmulDescCreate(&raw_operation, is_double ? CUBLAS_COMPUTE_64F : single,
                                        is_double ? CUDA_R_64F : CUDA_R_32F));
    operation.reset(raw_operation);
    set(operation, cublasLtMatmulDescSetAttribute, CUBLASLT_MATMUL_DESC_TRANSA,
        problem.first.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(operation, cublasLtMatmulDescSetAttribute, CUBLASLT_MATMUL_DESC_TRANSB,
        problem.second.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (bias) {
      set(operation, cublasLtMatmulDescSetAttribute, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(operation, cublasLtMatmulDescSetAttribute, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }

    cublasLtMatmulPreference_t raw_preference = nullptr;
    check_blas(cublasLtMatmulPreferenceCreate(&raw_preference));
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference(raw_preference);
    const auto prefer = [&](auto attribute, auto value) {
      set(preference, cublasLtMatmulPreferenceSetAttribute, attribute, value);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace);
    // Partial sums are kept in the compute type, and added in a fixed order.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.first.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.second.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, problem.out.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, problem.out.alignment);

    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, operation.get(), first.get(), second.get(), out.get(), out.get(), preference.get(), 1, &best, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check_blas(status);
    if (status == CUBLAS_STATUS_SUCCESS && found > 0) kernel = best;
  }

  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
  OwnedLayout first, second, out;
  std::optional<cublasLtMatmulHeuristicResult_t> kernel;
};

}  // namespace

class Blas::Library {
 public:
  /// The first `batch` matrices of `product`.
  bool multiply(Queue& queue, const MatrixProduct& product, std::int64_t batch, bool accumulate) {
    const auto& [dtype, m, n, k, a, b, bias, out, spacing] = product;
    const Problem problem{dtype,
                          dtype == DType::f32 && tf32_allowed(),
                          static_cast<std::int32_t>(batch),
                          transpose_of(b, k, n, spacing.strides[1][0], dtype),
                          transpose_of(a, m, k, spacing.strides[0][0], dtype),
                          transpose_of({out, n, 1}, m, n, batch > 1 ? m * n : 0, dtype),
                          bias.data ? alignment_of(bias.data) : 0};
    const std::lock_guard lock(mutex_);
    if (choices_.size() == most_remembered) choices_.clear();
    const Choice& choice = choices_.try_emplace(problem, handle(), problem, bias.data).first->second;
    if (!choice.kernel) return false;

    if (bias.data) set(choice.operation, cublasLtMatmulDescSetAttribute, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
    const std::size_t workspace = choice.kernel->workspaceSize;
    constexpr float floats[] = {0, 1};
    constexpr double doubles[] = {0, 1};
    const auto number = [&](int i) {
      return problem.dtype == DType::f64 ? static_cast<const void*>(&doubles[i]) : &floats[i];
    };
    check_blas(cublasLtMatmul(handle(), choice.operation.get(), number(1), b.data, choice.first.get(), a.data,
                              choice.second.get(), number(accumulate ? 1 : 0), out, choice.out.get(), out,
                              choice.out.get(), &choice.kernel->algo,
                              workspace > 0 ? queue.scratch<std::byte>(static_cast<std::int64_t>(workspace)) : nullptr,
                              workspace, queue.stream));
    return true;
  }

 private:
  cublasLtHandle_t handle() {
    if (cublasLtHandle_t raw = nullptr; !handle_) {
      check_blas(cublasLtCreate(&raw));
      handle_.reset(raw);
    }
    return handle_.get();
  }

  std::mutex mutex_;
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  std::map<Problem, Choice> choices_;
};

Blas::Blas() : library_(std::make_unique<Library>()) {}
Blas::~Blas() = default;

bool Blas::multiply(Queue& queue, const MatrixProduct& product, bool accumulate) {
  const std::int64_t step = most_batched * static_cast<std::int64_t>(size_of(product.dtype));
  MatrixProduct rest = product;
  for (std::int64_t left = product.batch.count; left > 0; left -= most_batched) {
    if (!library_->multiply(queue, rest, std::min(left, most_batched), accumulate)) return false;
    rest.a.data += step * product.batch.strides[0][0];
    rest.b.data += step * product.batch.strides[1][0];
    rest.out += step * product.m * product.n;
  }
  return true;
}

}  // namespace kindling::detail::cuda
