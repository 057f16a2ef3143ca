#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/detail/value_ops.hpp"

namespace kindling {

/// What `max`, `sort` and their like return: `auto [values, indices] = x.max(1);`
template <class T, class Int = IntTensor>
struct WithIndices {
  T values;
  Int indices;
};

namespace detail {

/// The methods of the three kinds of tensor and of `Parameter`. Each of the shape ops and reductions is a free function
/// too, and is described there, under `ops/`. `Self` supplies `raw()` and `shape()`. `T` is the tensor type of kind
/// `K`; the last three parameters only put off needing complete types.
template <class Self, class T, Kind K, class Float = Tensor, class Int = IntTensor, class Bool = BoolTensor>
class TensorMethods {
  static constexpr bool is_float = K == Kind::floating;
  static constexpr bool is_number = K != Kind::boolean;
  using Summed = std::conditional_t<is_float, Float, Int>;
  using Item = std::conditional_t<is_float, double, std::conditional_t<is_number, std::int64_t, bool>>;
  using VectorItem = std::conditional_t<is_float, float, Item>;

 public:
  using TensorType = T;
  static constexpr Kind kind = K;

  /// The number of axes.
  int dim() const { return self().shape().size(); }
  int rank() const { return dim(); }
  std::int64_t numel() const { return self().shape().numel(); }
  std::int64_t size(Dim axis) const { return self().shape()[axis]; }
  bool is_contiguous() const { return raw().is_contiguous(); }

  /// The one element, on the host. Throws if there is not exactly one.
  template <Element E = Item>
  E item() const {
    E element;
    copy_to_host("item", raw(), &element, 1, dtype_of<E>);
    return element;
  }
  /// The elements in row-major order, converted as by a cast if `E` is not their type.
  template <Element E = VectorItem>
  std::vector<E> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<E, bool>, std::uint8_t, E>> elements;
    resize_for_reading(raw(), &elements, [](void* vector, std::size_t count) {
      static_cast<decltype(elements)*>(vector)->resize(count);
    });
    copy_to_host("to_vector", raw(), elements.data(), elements.size(), dtype_of<E>);
    if constexpr (std::is_same_v<E, bool>) {
      return {elements.begin(), elements.end()};
    } else {
      return elements;
    }
  }
  /// As `to_vector`, into a contiguous range of exactly `numel()` elements.
  template <class R>
  void copy_to(R&& range) const {
    copy_to_host("copy_to", raw(), std::data(range), std::size(range),
                 dtype_of<std::remove_reference_t<decltype(*std::data(range))>>);
  }

  /// The same tensor on another device. It shares the storage if the hardware is the same.
  [[nodiscard]] T to_device(Device device) const { return T(detail::to_device(raw(), device)); }
  /// Converts to another dtype of the same kind.
  [[nodiscard]] T cast(DType dtype) const { return T(detail::cast(raw(), dtype, K)); }
  /// Without a dtype, a float tensor stays as it is and the others become f32.
  Float to_float(std::optional<DType> dtype = {}) const { return convert<Float>(dtype); }
  /// Floats truncate and saturate, and NaN gives 0. Without a dtype, ints stay as they are and the others become i64.
  Int to_int(std::optional<DType> dtype = {}) const { return convert<Int>(dtype); }
  /// True for anything but zero, NaN included.
  Bool to_bool() const { return convert<Bool>({}); }
  /// This tensor if it is row-major without gaps, else a copy that is.
  T contiguous() const { return T(detail::contiguous(raw())); }
  /// A contiguous copy in a buffer of its own.
  T clone() const { return T(detail::clone(raw())); }

  /// The same elements as a new starting point for gradients. Throws off an autodiff device.
  [[nodiscard]] T require_grad() const
    requires is_float
  {
    return T(detail::require_grad(raw()));
  }
  /// Whether gradients flow back through this tensor.
  [[nodiscard]] bool requires_grad() const
    requires is_float
  {
    return static_cast<bool>(raw().edge);
  }
  /// The same elements with no history.
  [[nodiscard]] T detach() const
    requires is_float
  {
    return T(static_cast<const Array&>(raw()));
  }
  /// The gradients of this one-element tensor for every parameter and `require_grad()` tensor that it depends on.
  auto backward() const
    requires is_float
  {
    return run_backward(T(raw()), nullptr);
  }
  auto backward(const GradOptions& options) const
    requires is_float
  {
    return run_backward(T(raw()), &options);
  }
  /// Calls `hook` with this tensor's gradient in each backward pass. If it returns a tensor, that takes its place.
  template <class Hook>
  auto register_hook(Hook hook) const
    requires is_float
  {
    return add_hook(T(raw()), [hook](const T& gradient) mutable -> T {
      if constexpr (std::is_void_v<decltype(hook(gradient))>) {
        hook(gradient);
        return gradient;
      } else {
        return hook(gradient);
      }
    });
  }

  T reshape(const Shape& shape) const { return T(detail::reshape(raw(), shape)); }
  T flatten(Dim first = 0, Dim last = -1) const { return T(detail::flatten(raw(), first, last)); }
  T squeeze(const Axes& axes = {}) const { return T(detail::squeeze(raw(), axes)); }
  T unsqueeze(Dim axis) const { return T(detail::unsqueeze(raw(), axis)); }
  T transpose(Dim a = -2, Dim b = -1) const { return T(detail::transpose(raw(), a, b)); }
  T permute(const Axes& axes) const { return T(detail::permute(raw(), axes)); }
  T expand(const Shape& shape) const { return T(detail::expand(raw(), shape)); }
  T narrow(Dim axis, Dim start, Dim length) const { return T(detail::narrow(raw(), axis, start, length)); }
  T flip(const Axes& axes) const { return T(detail::flip(raw(), axes)); }
  T unfold(Dim axis, Dim size, Dim step) const { return T(detail::unfold(raw(), axis, size, step)); }
  std::vector<T> split(Dim size, Dim axis = 0) const { return wrap_all<T>(detail::split(raw(), size, axis)); }
  std::vector<T> split(const Sizes& sizes, Dim axis = 0) const {
    return wrap_all<T>(detail::split(raw(), sizes, axis));
  }
  std::vector<T> chunk(Dim chunks, Dim axis = 0) const { return wrap_all<T>(detail::chunk(raw(), chunks, axis)); }
  T repeat(const Shape& repeats) const { return T(detail::repeat(raw(), repeats)); }
  T repeat_interleave(Dim repeats, std::optional<Dim> axis = {}) const {
    return T(detail::repeat_interleave(raw(), repeats, axis));
  }
  T repeat_interleave(const Int& repeats, std::optional<Dim> axis = {}) const {
    return T(detail::repeat_interleave(raw(), repeats.raw(), axis));
  }
  T roll(const Axes& shifts, const Axes& axes = {}) const { return T(detail::roll(raw(), shifts, axes)); }
  T pad(const Sizes& padding, const PadOptions& options = {}) const { return T(detail::pad(raw(), padding, options)); }
  T tril(Dim diagonal = 0) const { return T(triangle(raw(), diagonal, true)); }
  T triu(Dim diagonal = 0) const { return T(triangle(raw(), diagonal, false)); }
  T diag(Dim diagonal = 0) const { return T(detail::diag(raw(), diagonal)); }

  T index(const Indices& indices) const { return T(detail::index(raw(), indices)); }
  /// Inner braces would not be Python's list, but the whole subscript: give the positions as an `IntTensor`.
  template <Integer I>
  T index(std::initializer_list<std::initializer_list<I>>) const = delete;
  /// `index({entry})`.
  T operator[](const Index& entry) const { return index({entry}); }
  T index_select(Dim axis, const Int& index) const { return T(detail::index_select(raw(), axis, index.raw())); }
  T gather(Dim axis, const Int& index) const { return T(detail::gather(raw(), axis, index.raw())); }
  T masked_select(const Bool& mask) const { return T(detail::masked_select(raw(), mask.raw())); }
  Int nonzero() const { return Int(detail::nonzero(raw())); }

  Summed sum(const Axes& axes = {}, StrictBool keepdim = false) const {
    return reduced<Summed>(OpId::sum, axes, keepdim);
  }
  Summed prod(const Axes& axes = {}, StrictBool keepdim = false) const {
    return reduced<Summed>(OpId::prod, axes, keepdim);
  }
  T amax(const Axes& axes = {}, StrictBool keepdim = false) const { return reduced<T>(OpId::amax, axes, keepdim); }
  T amin(const Axes& axes = {}, StrictBool keepdim = false) const { return reduced<T>(OpId::amin, axes, keepdim); }
  T max() const { return amax(); }
  T min() const { return amin(); }
  WithIndices<T> max(Dim axis, StrictBool keepdim = false) const {
    return pair(extreme(OpId::argmax, raw(), axis, keepdim));
  }
  WithIndices<T> min(Dim axis, StrictBool keepdim = false) const {
    return pair(extreme(OpId::argmin, raw(), axis, keepdim));
  }
  Int argmax() const { return Int(arg_reduce(OpId::argmax, raw(), {}, false)); }
  Int argmin() const { return Int(arg_reduce(OpId::argmin, raw(), {}, false)); }
  Int argmax(Dim axis, StrictBool keepdim = false) const { return Int(arg_reduce(OpId::argmax, raw(), axis, keepdim)); }
  Int argmin(Dim axis, StrictBool keepdim = false) const { return Int(arg_reduce(OpId::argmin, raw(), axis, keepdim)); }
  Bool any(const Axes& axes = {}, StrictBool keepdim = false) const {
    return Bool(any_or_all(false, raw(), axes, keepdim));
  }
  Bool all(const Axes& axes = {}, StrictBool keepdim = false) const {
    return Bool(any_or_all(true, raw(), axes, keepdim));
  }
  Int count_nonzero(const Axes& axes = {}, StrictBool keepdim = false) const { return to_bool().sum(axes, keepdim); }
  Summed cumsum(Dim axis) const { return Summed(scan(OpId::cumsum, raw(), axis)); }
  Summed cumprod(Dim axis) const { return Summed(scan(OpId::cumprod, raw(), axis)); }

  T mean(const Axes& axes = {}, StrictBool keepdim = false) const
    requires is_float
  {
    return reduced<T>(OpId::mean, axes, keepdim);
  }
  T var(const Axes& axes = {}, const VarianceOptions& options = {}) const
    requires is_float
  {
    return T(detail::var(raw(), axes, options));
  }
  T stddev(const Axes& axes = {}, const VarianceOptions& options = {}) const
    requires is_float
  {
    return T(detail::stddev(raw(), axes, options));
  }
  T norm(double p = 2, const Axes& axes = {}, StrictBool keepdim = false) const
    requires is_float
  {
    return T(detail::norm(raw(), p, axes, keepdim));
  }
  /// Braces would give `p`, where other reductions take axes: write `norm(2, {1})`.
  template <class I>
  T norm(std::initializer_list<I>) const = delete;
  T logsumexp(const Axes& axes = {}, StrictBool keepdim = false) const
    requires is_float
  {
    return T(detail::logsumexp(raw(), axes, keepdim));
  }

  T median() const
    requires is_number
  {
    return T(detail::median(raw()));
  }
  WithIndices<T> median(Dim axis, StrictBool keepdim = false) const
    requires is_number
  {
    return pair(detail::median(raw(), axis, keepdim));
  }
  WithIndices<T> sort(Dim axis = -1, StrictBool descending = false) const {
    return pair(detail::sort(raw(), axis, descending));
  }
  Int argsort(Dim axis = -1, StrictBool descending = false) const {
    return Int(detail::argsort(raw(), axis, descending));
  }
  WithIndices<T> topk(Dim k, const TopkOptions& options = {}) const { return pair(detail::topk(raw(), k, options)); }
  WithIndices<T> topk(Dim k, Dim axis, StrictBool largest = true) const { return topk(k, {axis, largest}); }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
  decltype(auto) raw() const { return self().raw(); }

  template <class To>
  To convert(std::optional<DType> dtype) const {
    return To(detail::cast(raw(), dtype.value_or(K == To::kind ? self().dtype() : default_dtype(To::kind)), To::kind));
  }
  template <class To>
  To reduced(OpId id, const Axes& axes, bool keepdim) const {
    return To(reduce(id, raw(), axes, keepdim));
  }
  static WithIndices<T> pair(ValuePair both) { return {T(std::move(both.first)), Int(std::move(both.second))}; }

  TensorMethods() = default;
  friend Self;
  template <class, Kind>
  friend class TensorHandle;
};

}  // namespace detail
}  // namespace kindling
