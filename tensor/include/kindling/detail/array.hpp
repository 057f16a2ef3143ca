#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kindling/detail/ref.hpp"
#include "kindling/device.hpp"
#include "kindling/dtype.hpp"
#include "kindling/shape.hpp"

namespace kindling::detail {

/// A buffer on some hardware, shared by every view of it.
class Storage : public RefCounted {
 public:
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// The memory belongs to the user, so it is never written.
  bool borrowed = false;
  /// Non-zero for a placeholder: the number of the recording that it belongs to.
  std::uint64_t recording = 0;
};

/// How many elements apart the neighbours along each axis lie.
using Strides = Shape;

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
  Ref<Storage> storage;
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

}  // namespace kindling::detail
