#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/detail/tensor_methods.hpp"

namespace kindling::detail {

template <class R>
using RangeElement = std::remove_cvref_t<decltype(*std::data(std::declval<R&>()))>;

/// A contiguous range whose elements suit a tensor of kind `K`. Bools may be made of anything.
template <class R, Kind K>
concept HostRange = Element<RangeElement<R>> && (K != Kind::integer || std::is_integral_v<RangeElement<R>>);

/// What `from` accepts: numbers in braces, a contiguous range, or a vector to adopt.
template <Kind K>
class HostData {
 public:
  HostData(std::initializer_list<Number<K>> numbers) : numbers_(numbers.begin(), numbers.end()) {}
  /// Nested braces would lose their axes: give the numbers in one list, and then the shape.
  template <class = void>
  HostData(std::initializer_list<std::initializer_list<double>>) = delete;
  HostData(const std::vector<bool>& bools) : numbers_(bools.begin(), bools.end()) {}
  template <HostRange<K> R>
  HostData(const R& range) : elements_({std::data(range), std::size(range), dtype_of<RangeElement<R>>}) {}
  template <class E>
    requires HostRange<std::vector<E>, K>
  HostData(std::vector<E>&& vector) {
    const auto owner = std::make_shared<std::vector<E>>(std::move(vector));
    elements_ = {owner->data(), owner->size(), dtype_of<E>, owner};
  }

  Value upload(const std::optional<Shape>& shape, const TensorOptions& options) const {
    return from_host(elements_ ? *elements_ : encode(numbers_, K, options), shape, K, options);
  }

 private:
  std::vector<Scalar> numbers_;
  std::optional<HostElements> elements_;
};

/// What the three kinds of tensor share: the data, and the ways to make one. Only floats have room for a history.
template <class T, Kind K>
class TensorHandle : public TensorMethods<T, T, K> {
  static constexpr bool is_float = K == Kind::floating;
  using Data = std::conditional_t<is_float, Value, Array>;
  using Options = TensorOptions;

 public:
  /// An undefined tensor, to be assigned later. Any op on it throws.
  TensorHandle() = default;
  /// Throws if the value is of another kind.
  explicit TensorHandle(const Value& value) : data_(value) { check_kind(); }
  explicit TensorHandle(Value&& value) : data_(std::move(value)) { check_kind(); }

  bool defined() const { return data_.defined(); }
  const Shape& shape() const& { return data_.shape; }
  Shape shape() const&& { return data_.shape; }
  DType dtype() const { return data_.dtype; }
  Device device() const { return data_.device(); }
  /// The tensor with its kind erased, as backends see it.
  std::conditional_t<is_float, const Value&, Value> raw() const { return data_; }

  /// Copies host data, or adopts a vector that is moved in. A range keeps its element type as the dtype if that is of
  /// this kind. Throws if the count does not fit the shape, or an integer does not fit the dtype.
  static T from(const HostData<K>& data, const Shape& shape, const Options& options = {}) {
    return T(data.upload(shape, options));
  }
  /// The same, with one axis. (A template only so that `from(data, {})` means rank 0.)
  template <class = void>
  static T from(const HostData<K>& data, const Options& options = {}) {
    return T(data.upload(std::nullopt, options));
  }
  /// A CPU tensor over memory that you keep alive and unchanged for as long as it, or any view of it, is in use.
  template <class R>
    requires(kind_of(dtype_of<RangeElement<R>>) == K)
  static T borrow(R&& range, const std::optional<Shape>& shape = {}) {
    static_assert(std::is_lvalue_reference_v<R> || std::ranges::enable_borrowed_range<std::remove_cv_t<R>>,
                  "a temporary container cannot be borrowed; use from(), which adopts a vector");
    const HostElements elements{std::data(range), std::size(range), dtype_of<RangeElement<R>>};
    return T(detail::borrow(elements, shape.value_or(Shape{elements.count})));
  }
  template <class R>
    requires(kind_of(dtype_of<RangeElement<R>>) == K)
  static T borrow(R&& range, std::initializer_list<Dim> shape) {
    return borrow(std::forward<R>(range), std::optional(Shape(shape)));
  }

  /// A tensor whose elements are unspecified.
  static T empty(const Shape& shape, const Options& options = {}) { return T(detail::empty(shape, K, options)); }
  static T zeros(const Shape& shape, const Options& options = {}) { return full(shape, 0, options); }
  static T ones(const Shape& shape, const Options& options = {}) { return full(shape, 1, options); }
  static T full(const Shape& shape, Number<K> value, const Options& options = {}) {
    return T(detail::full(shape, value, K, options));
  }
  /// The identity matrix.
  static T eye(Dim size, const Options& options = {}) { return eye(size, size, options); }
  static T eye(Dim rows, Dim columns, const Options& options = {}) { return T(detail::eye(rows, columns, K, options)); }
  /// From `start` (or 0) up to but not including `stop`, `step` (or 1) apart.
  static T arange(Number<K> stop, const Options& options = {})
    requires(K != Kind::boolean)
  {
    return arange(0, stop, 1, options);
  }
  static T arange(Number<K> start, Number<K> stop, const Options& options = {})
    requires(K != Kind::boolean)
  {
    return arange(start, stop, 1, options);
  }
  static T arange(Number<K> start, Number<K> stop, Number<K> step, const Options& options = {})
    requires(K != Kind::boolean)
  {
    return T(detail::arange(start, stop, step, K, options));
  }
  /// `steps` evenly spaced values, both ends included.
  static T linspace(double start, double stop, Dim steps, const Options& options = {})
    requires is_float
  {
    return T(detail::linspace(start, stop, steps, options));
  }

  /// Uniform: floats in [0, 1), ints over their dtype's whole range, bools true half the time.
  static T rand(const Shape& shape, const Options& options = {}, const Generator& generator = default_generator()) {
    return T(detail::rand(shape, K, options, generator));
  }
  /// Standard normal.
  static T randn(const Shape& shape, const Options& options = {}, const Generator& generator = default_generator())
    requires is_float
  {
    return T(detail::randn(shape, options, generator));
  }
  /// Uniform whole numbers from `low` (or 0) up to but not including `high`. Throws unless the dtype holds them all.
  static T randint(Number<Kind::integer> high, const Shape& shape, const Options& options = {},
                   const Generator& generator = default_generator()) {
    return randint(0, high, shape, options, generator);
  }
  static T randint(Number<Kind::integer> low, Number<Kind::integer> high, const Shape& shape,
                   const Options& options = {}, const Generator& generator = default_generator()) {
    return T(detail::randint(low, high, shape, K, options, generator));
  }
  /// 1 or true with probability `p`, else 0 or false.
  static T bernoulli(const Shape& shape, double p, const Options& options = {},
                     const Generator& generator = default_generator()) {
    return T(detail::bernoulli(shape, p, K, options, generator));
  }
  /// The numbers below `count`, shuffled.
  static T randperm(Dim count, const Options& options = {}, const Generator& generator = default_generator())
    requires(K == Kind::integer)
  {
    return T(detail::randperm(count, options, generator));
  }

 private:
  void check_kind() const {
    if (kind_of(data_.dtype) != K && data_.defined()) throw_wrong_kind(data_, K);
  }

  Data data_;
};

}  // namespace kindling::detail
