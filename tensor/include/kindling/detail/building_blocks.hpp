#pragma once

// Steps that many tensor functions and gradient rules share. Unlike the public functions, these trust their arguments.

#include <cstdint>
#include <span>
#include <string_view>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/tensor.hpp"

namespace kindling::detail {

/// The dtype that the options ask for. Throws if it is not of this kind.
DType dtype_for(std::string_view who, Kind kind, const TensorOptions& options);
/// `promote_types`, with an error in the name of `who`.
DType common_dtype(std::string_view who, DType a, DType b);
/// Casts all the values to the dtype that holds them all.
void promote_all(std::string_view who, std::span<Value> values);
/// The same for the operands of a product, which `Autocast` may lower instead.
void promote_for_product(std::string_view who, std::span<Value> values);
/// The dtype in which a softmax, a norm or a loss of `dtype` is wanted: under `Autocast`, at least f32.
DType sensitive_dtype(DType dtype);

/// The 16-bit floats as f32, in which they are computed.
inline Tensor widened(const Value& x) { return Tensor(cast(x, compute_dtype(x.dtype))); }
inline Tensor widened(const Tensor& x) { return widened(x.raw()); }

/// A new tensor with the dtype and device of `model`.
Value full_like(const Array& model, const Shape& shape, Scalar value);
/// The same as a view of one element.
inline Value filled_view(const Array& model, const Shape& shape, Scalar value) {
  return expand(full_like(model, {}, value), shape);
}
/// 0, 1, 2 … as i64 on the device of `model`.
Value iota(const Array& model, std::int64_t count);
/// The operand as a tensor with the dtype of `model`.
Value as_tensor(std::string_view who, Operand operand, const Array& model);

/// `x`, with one axis if it has none.
inline Value at_least_1d(const Value& x) { return x.rank() == 0 ? reshape(x, {1}) : x; }
/// `x` as a matrix whose rows are its last `axes` axes.
inline Value as_rows(const Value& x, int axes) {
  const int leading = x.rank() - axes;
  if (leading == 1 && axes == 1) return x;
  return reshape(x, {x.shape.between(0, leading).numel(), x.shape.between(leading, x.rank()).numel()});
}
inline Value move_axis(const Value& x, int from, int to) { return permute(x, order_moving(x.rank(), from, to)); }
inline Value slice(const Value& x, const attr::Region& region) { return run_op({OpId::slice, region}, x); }
inline Value slice_put(const Value& x, const attr::Region& region, const Value& source) {
  return run_op({OpId::slice_put, region}, x, source);
}

/// The index as i64, or an error that blames `caller`.
inline Value check_index(const char* caller, const Value& index, std::int64_t size, bool wrap = false) {
  return run_op({OpId::check_index, attr::IndexRange{caller, size, wrap}}, index);
}
/// A vector of positions along `axis`, expanded over the other axes of `shape`: an index for `gather` and `scatter`.
Value spread_along(const Value& positions, const Shape& shape, int axis);
/// `gather` with an index that is known to be in range.
inline Value take_along(const Value& x, int axis, const Value& index) {
  return run_op({OpId::gather, attr::Along{axis}}, x, index);
}
/// `index_select` likewise.
inline Value select_along(const Value& x, int axis, const Value& positions) {
  return take_along(x, axis, spread_along(positions, x.shape, axis));
}
/// The positions at which the bool vector `mask` holds.
Value true_positions(std::string_view who, const Value& mask);

}  // namespace kindling::detail
