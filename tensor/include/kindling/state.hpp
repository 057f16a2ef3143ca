#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

class Cell;

}  // namespace detail

/// A `State` of any kind. Copies share the cell. Any thread may read or write it.
class AnyState {
 public:
  AnyState(
      const AnyState& other) noexcept;  // Declared so that a move copies, and never leaves a handle without a cell.
  AnyState& operator=(const AnyState& other) noexcept;
  ~AnyState();

  /// False for a default-constructed state, which has no cell; all else then throws.
  bool defined() const { return cell_ != nullptr; }
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  /// Whether two handles share one cell.
  bool is(const AnyState& other) const { return cell_ == other.cell_; }

  /// The current value, with no history. It never changes afterwards.
  Value read() const;
  /// Copies `value` into the cell, converted to the cell's device and dtype. Throws on another shape or kind.
  void write(const Value& value) const;
  /// Moves the cell, for all who share it. Throws inside `compile`.
  void to(Device device) const;
  /// Converts the cell to another dtype of its kind, likewise.
  void to(DType dtype) const;

  const std::shared_ptr<detail::Cell>& cell() const;

 protected:
  AnyState() = default;
  explicit AnyState(const Value& initial);

  std::shared_ptr<detail::Cell> cell_;
};

/// The only mutable thing: a cell that holds a tensor of kind `T`. A compiled function reads and writes it on each
/// call.
template <AnyTensor T>
class State : public AnyState {
 public:
  State() = default;
  /// A new cell. Throws inside `compile`.
  State(const T& initial) : AnyState(initial.raw()) {}
  /// Would make a new cell, unseen by those who share this one: use `assign`.
  State& operator=(const T&) = delete;

  /// The current value, with no history. It never changes afterwards.
  T value() const { return T(read()); }
  /// Detaches, keeps the cell's device and dtype, and refuses another shape.
  void assign(const T& value) const { write(value.raw()); }
};

/// A `State` or `Parameter` that a layer may lack. Unlike a plain `std::optional`, it refuses `bias = tensor`, which
/// would make a new cell that no optimizer knows of.
template <class Cell>
class OptionalCell : public std::optional<Cell> {
 public:
  using std::optional<Cell>::optional;
  OptionalCell() = default;
  OptionalCell(std::optional<Cell> cell) : std::optional<Cell>(std::move(cell)) {}
  template <AnyTensor T>
  OptionalCell& operator=(const T&) = delete;
};

/// Cells under their dotted names. A tied cell is there once for each of its names.
using NamedStates = std::vector<std::pair<std::string, AnyState>>;

}  // namespace kindling
