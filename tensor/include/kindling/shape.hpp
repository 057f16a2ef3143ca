#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "kindling/dtype.hpp"

namespace kindling {

/// The most axes that a tensor may have. Shapes are stored inline, so views and handles allocate nothing.
inline constexpr int max_rank = 8;

namespace detail {

[[noreturn]] void throw_dimension_too_large(std::uint64_t value);
[[noreturn]] void throw_rank_too_large();
[[noreturn]] void throw_no_such_axis(std::int64_t axis, int rank);

template <class R>
concept IntegerRange = requires(const R& range) {
  requires Integer<std::remove_cvref_t<decltype(*range.begin())>>;
  range.end();
};

}  // namespace detail

/// A size, axis or position, from any integer type: `{v.size(), 3}` needs no cast.
class Dim {
 public:
  template <Integer I>
  constexpr Dim(I value) : value_(static_cast<std::int64_t>(value)) {
    if (std::is_unsigned_v<I> && value_ < 0) detail::throw_dimension_too_large(static_cast<std::uint64_t>(value));
  }
  constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

/// True or false, and no number: `x.sum(2, 3)` must not pass for a sum over axis 2 that keeps it.
class StrictBool {
 public:
  template <std::same_as<bool> B>
  constexpr StrictBool(B value) : value_(value) {}
  constexpr operator bool() const { return value_; }

 private:
  bool value_;
};

/// The sizes of up to `max_rank` axes. `Shape{}` has rank 0 and one element.
class Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<Dim> sizes) {
    for (const Dim size : sizes) push_back(size);
  }
  template <detail::IntegerRange R>
  Shape(const R& sizes) {
    for (const Dim size : sizes) push_back(size);
  }

  /// The rank.
  int size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  /// The product of the sizes.
  std::int64_t numel() const {
    std::uint64_t product = 1;
    for (const std::int64_t size : *this) product *= static_cast<std::uint64_t>(size);
    return static_cast<std::int64_t>(product);
  }

  /// A negative axis counts from the end. Throws if there is no such axis.
  std::int64_t operator[](std::int64_t axis) const { return sizes_[position(axis)]; }
  std::int64_t& operator[](std::int64_t axis) { return sizes_[position(axis)]; }
  const std::int64_t* begin() const { return sizes_; }
  const std::int64_t* end() const { return sizes_ + rank_; }
  std::int64_t* begin() { return sizes_; }
  std::int64_t* end() { return sizes_ + rank_; }

  void push_back(std::int64_t size) {
    if (rank_ == max_rank) detail::throw_rank_too_large();
    sizes_[rank_++] = size;
  }
  /// Axes `first` up to but not including `last`.
  Shape between(int first, int last) const;
  /// A copy in which axes `first` up to but not including `last` have given way to `replacement`.
  Shape replace(int first, int last, const Shape& replacement) const;

  friend bool operator==(const Shape& a, const Shape& b) {
    bool equal = a.rank_ == b.rank_;
    for (int i = 0; equal && i < a.rank_; ++i) equal = a.sizes_[i] == b.sizes_[i];
    return equal;
  }

 private:
  std::int64_t position(std::int64_t axis) const {
    if (axis < -rank_ || axis >= rank_) detail::throw_no_such_axis(axis, rank_);
    return axis < 0 ? axis + rank_ : axis;
  }

  std::int64_t sizes_[max_rank] = {};
  int rank_ = 0;
};

/// One axis or several; negative ones count from the end. To a reduction, none means all.
class Axes : public Shape {
 public:
  using Shape::Shape;
  Axes() = default;
  Axes(const Shape& axes) : Shape(axes) {}
  template <Integer I>
  Axes(I axis) : Shape{axis} {}
};

/// Any number of sizes.
class Sizes : public std::vector<std::int64_t> {
 public:
  Sizes(std::initializer_list<Dim> sizes) : vector(sizes.begin(), sizes.end()) {}
  template <detail::IntegerRange R>
  Sizes(const R& sizes) : vector(sizes.begin(), sizes.end()) {}
};

/// "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace kindling
