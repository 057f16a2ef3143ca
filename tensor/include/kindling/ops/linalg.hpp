#pragma once

// Products of float tensors, or of int tensors, which wrap on overflow.

#include <string_view>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {

/// The matrix product over the last two axes; the others broadcast. A vector counts as one row or one column.
inline Tensor matmul(const Tensor& a, const Tensor& b) { return Tensor(detail::matmul(a.raw(), b.raw())); }
inline IntTensor matmul(const IntTensor& a, const IntTensor& b) { return IntTensor(detail::matmul(a.raw(), b.raw())); }

/// The inner product of two vectors.
inline Tensor dot(const Tensor& a, const Tensor& b) { return Tensor(detail::dot(a.raw(), b.raw())); }
inline IntTensor dot(const IntTensor& a, const IntTensor& b) { return IntTensor(detail::dot(a.raw(), b.raw())); }

/// The matrix of all products of two vectors.
inline Tensor outer(const Tensor& a, const Tensor& b) { return Tensor(detail::outer(a.raw(), b.raw())); }
inline IntTensor outer(const IntTensor& a, const IntTensor& b) { return IntTensor(detail::outer(a.raw(), b.raw())); }

/// A sum of products in Einstein's notation, with "..." for broadcast axes: `einsum("bij,bjk->bik", {a, b})`.
/// Operands are contracted from left to right.
inline Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return Tensor(detail::einsum(equation, detail::unwrap_all(operands)));
}
inline IntTensor einsum(std::string_view equation, const std::vector<IntTensor>& operands) {
  return IntTensor(detail::einsum(equation, detail::unwrap_all(operands)));
}
template <TensorLike T, TensorLike... Rest>
TensorOf<T> einsum(std::string_view equation, const T& first, const Rest&... rest) {
  return einsum(equation, std::vector<TensorOf<T>>{first, rest...});
}

}  // namespace kindling
