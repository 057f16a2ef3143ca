#pragma once

// Views between CPU tensors and Eigen's dense types, in both directions and without a copy. It works with Eigen 3.4
// and 5; your program finds and links Eigen itself.

#include <Eigen/Core>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kindling/detail/fail.hpp"
#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

/// Eigen's 16-bit floats have the bits of Kindling's.
template <class E>
using FromEigenScalar = std::conditional_t<std::is_same_v<E, Eigen::half>, Float16,
                                           std::conditional_t<std::is_same_v<E, Eigen::bfloat16>, BFloat16, E>>;

template <class E>
concept EigenElement = Element<FromEigenScalar<E>>;

template <EigenElement E>
inline constexpr DType eigen_dtype = dtype_of<FromEigenScalar<E>>;

template <Kind K>
using TensorOfKind =
    std::conditional_t<K == Kind::floating, Tensor, std::conditional_t<K == Kind::integer, IntTensor, BoolTensor>>;

/// An Eigen type whose elements lie in memory: a matrix, an array, a map, or a block or transpose of one.
template <class M>
concept EigenInMemory = (M::Flags & Eigen::DirectAccessBit) != 0;

}  // namespace detail

/// What `to_eigen` gives: a read-only matrix with any strides.
template <class E>
using EigenView = Eigen::Map<const Eigen::Matrix<E, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, Eigen::Unaligned,
                             Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// The elements of a CPU tensor as a matrix: a vector gives one column, and rank 0 one element. It is valid for as long
/// as `x`, or another view of its buffer, lives. Throws unless `E` is the element type of `x` and its rank is at
/// most 2.
template <detail::EigenElement E = float, AnyTensor T>
  requires(kind_of(detail::eigen_dtype<E>) == T::kind)
EigenView<E> to_eigen(const T& x) {
  const Value& value = x.raw();
  const auto* first = static_cast<const E*>(detail::host_address("to_eigen", value, detail::eigen_dtype<E>));
  const int rank = value.rank();
  if (rank > 2) detail::fail("to_eigen", "a matrix has two axes, and ", value.shape, " has more; reshape or index it");
  const auto size = [&](int axis) { return axis < rank ? value.shape[axis] : 1; };
  const auto stride = [&](int axis) { return axis < rank ? value.strides[axis] : 1; };
  return {first, size(0), size(1), {stride(0), stride(1)}};
}

/// The view would outlive a temporary: name the tensor first.
template <class E = float, AnyTensor T>
void to_eigen(const T&& x) = delete;

/// A CPU tensor over the elements of `m`, which you keep alive and unchanged for as long as it, or any view of it, is
/// in use. A type that is a vector at compile time gives rank 1, and any other rank 2.
template <detail::EigenInMemory M>
  requires detail::EigenElement<typename M::Scalar>
auto from_eigen(const M& m) {
  constexpr DType dtype = detail::eigen_dtype<typename M::Scalar>;
  const Shape shape = M::IsVectorAtCompileTime ? Shape{m.size()} : Shape{m.rows(), m.cols()};
  using Result = detail::TensorOfKind<kind_of(dtype)>;
  if (m.size() == 0) return Result::empty(shape, {.dtype = dtype});

  const detail::Strides strides =
      M::IsVectorAtCompileTime ? detail::Strides{m.innerStride()} : detail::Strides{m.rowStride(), m.colStride()};
  std::int64_t before = 0;  // how far the elements reach on either side of the first
  std::int64_t after = 0;
  for (int axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? before : after) += (shape[axis] - 1) * strides[axis];
  const std::int64_t extent = after - before + 1;
  Value view = detail::borrow({m.data() + before, static_cast<std::size_t>(extent), dtype}, {extent});
  static_cast<detail::Layout&>(view) = {shape, strides, dtype, -before};
  return Result(std::move(view));
}

/// The tensor would outlive a temporary that owns its elements: name the matrix first.
template <class M>
  requires std::is_same_v<M, typename M::PlainObject>
void from_eigen(const M&& m) = delete;

}  // namespace kindling
