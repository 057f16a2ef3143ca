#pragma once

#include <concepts>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "kindling/detail/tensor_handle.hpp"
#include "kindling/error.hpp"

namespace kindling {

/// An immutable array of floats: f32 (the default), f64, bf16 or f16. Copies are cheap and share the elements.
/// On an autodiff device it can carry a history.
class Tensor : public detail::TensorHandle<Tensor, Kind::floating> {
 public:
  using TensorHandle::TensorHandle;
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  void operator=(const Tensor&) && = delete;  // would change nothing: use index_put, or a cell's assign
};

/// An immutable array of integers, signed or unsigned, of 8 to 64 bits (i64 by default). It never has a history.
class IntTensor : public detail::TensorHandle<IntTensor, Kind::integer> {
 public:
  using TensorHandle::TensorHandle;
  IntTensor() = default;
  IntTensor(const IntTensor&) = default;
  IntTensor(IntTensor&&) = default;
  IntTensor& operator=(const IntTensor&) & = default;
  IntTensor& operator=(IntTensor&&) & = default;
  void operator=(const IntTensor&) && = delete;  // would change nothing: use index_put, or a cell's assign
};

/// An immutable array of bools, one byte each. It never has a history.
class BoolTensor : public detail::TensorHandle<BoolTensor, Kind::boolean> {
 public:
  using TensorHandle::TensorHandle;
  BoolTensor() = default;
  BoolTensor(const BoolTensor&) = default;
  BoolTensor(BoolTensor&&) = default;
  BoolTensor& operator=(const BoolTensor&) & = default;
  BoolTensor& operator=(BoolTensor&&) & = default;
  void operator=(const BoolTensor&) && = delete;  // would change nothing: use index_put, or a cell's assign
};

/// A tensor of any kind, or a `Parameter`.
template <class T>
concept TensorLike = requires(const T& x) {
  typename T::TensorType;
  x.raw();
};

/// `Tensor`, `IntTensor` or `BoolTensor`.
template <class T>
concept AnyTensor = TensorLike<T> && std::same_as<T, typename T::TensorType>;

/// The tensor type that `T` stands for: `Tensor` for a `Parameter`, else `T` itself.
template <TensorLike T>
using TensorOf = typename T::TensorType;

/// An argument that may be a tensor of kind `K` or a host number that suits that kind.
template <Kind K>
struct Arg : detail::Operand {
  template <TensorLike T>
    requires(T::kind == K)
  Arg(const T& tensor) : Operand(tensor) {}
  /// Not a `Float16` or `BFloat16`, or the tensors' operators would compete with the built-in ones for two of those.
  template <NumberFor<K> T>
    requires std::is_arithmetic_v<T>
  Arg(T number) : Operand(Scalar(number)) {}
};

using FloatArg = Arg<Kind::floating>;
using IntArg = Arg<Kind::integer>;
using BoolArg = Arg<Kind::boolean>;

/// The elements as NumPy prints them, abbreviated if there are many, then the dtype and the device.
template <TensorLike T>
std::string to_string(const T& x) {
  return detail::format(x.raw());
}

template <TensorLike T>
std::ostream& operator<<(std::ostream& out, const T& x) {
  return detail::print(out, x.raw());
}

}  // namespace kindling
