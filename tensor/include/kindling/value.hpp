#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "kindling/detail/node.hpp"
#include "kindling/detail/ref.hpp"
#include "kindling/detail/small_vector.hpp"
#include "kindling/device.hpp"
#include "kindling/dtype.hpp"
#include "kindling/shape.hpp"

namespace kindling {

/// A buffer on some hardware, shared by every view of it.
class Storage : public detail::RefCounted {
 public:
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// The memory belongs to the user, so it is never written.
  bool borrowed = false;
  /// Non-zero for a placeholder: the number of the recording that it belongs to.
  std::uint64_t recording = 0;
};

using StorageRef = detail::Ref<Storage>;

/// Where each element of a tensor lies in its storage. Strides and offset count elements.
struct Layout {
  Shape shape;
  Strides strides;
  /// Not last, or a derived class would use the padding after it, and every copy would stall on overlapping moves.
  DType dtype = DType::f32;
  std::int64_t offset = 0;

  /// Row-major without gaps. Throws, in the name of `who`, if a size is negative or the byte count overflows.
  static Layout dense(const Shape& shape, DType dtype, std::string_view who = "tensor") {
    Layout layout;
    layout.make_dense(shape, dtype, who);
    return layout;
  }
  /// The same, in place.
  void make_dense(const Shape& new_shape, DType new_dtype, std::string_view who);

  int rank() const { return shape.size(); }
  std::int64_t numel() const { return shape.numel(); }
  std::size_t bytes() const { return static_cast<std::size_t>(numel()) * size_of(dtype); }
  /// Whether the elements are row-major without gaps, starting at any offset.
  bool is_contiguous() const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Elements on a device, with no history. This is all that an `IntTensor` or a `BoolTensor` holds.
struct Array : Layout {
  StorageRef storage;
  Backend* backend = nullptr;
  /// A host number among an op's inputs has no storage: its one element lies in `immediate`.
  bool is_scalar = false;
  alignas(8) std::byte immediate[8] = {};

  bool defined() const { return storage || is_scalar; }
  /// Throws if the array is undefined.
  Device device() const;

  /// The first element: an address on the device, or on the host for a scalar.
  template <class T = std::byte>
  T* data() const {
    std::byte* first = is_scalar ? const_cast<std::byte*>(immediate) : storage->data + offset * size_of(dtype);
    return reinterpret_cast<T*>(first);
  }
};

/// A tensor of any kind, as backends see it. `x.raw()` gives one, and `Tensor(value)` and its kin go back.
struct Value : Array {
  Value() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the object before initialising it
  Value(const Array& array, detail::Edge edge = {}) : Array(array), edge(std::move(edge)) {}
  Value(Array&& array, detail::Edge edge = {}) : Array(std::move(array)), edge(std::move(edge)) {}

  /// Set only on tracked floats.
  detail::Edge edge;
};

using Values = detail::SmallVector<Value, 2>;

}  // namespace kindling
