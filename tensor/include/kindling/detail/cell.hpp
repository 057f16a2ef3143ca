#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "kindling/detail/op_table.hpp"
#include "kindling/flag.hpp"
#include "kindling/value.hpp"

namespace kindling::detail {

/// What the copies of a `State` or `Parameter` share.
class Cell {
 public:
  explicit Cell(const Array& initial) : shape(initial.shape), value_(initial) {}

  Array load() {
    const std::lock_guard lock(mutex);
    return value_;
  }

  /// These three need the lock. The value is contiguous, and the whole of a storage that is not borrowed.
  const Array& value() const { return value_; }
  Array& value_to_change() {
    ++changes_;
    return value_;
  }
  std::uint64_t changes() const { return changes_; }

  /// Drops the compiled plans that use this cell.
  void revise() const { revision.set(revision.get() + 1); }

  const Shape shape;
  /// Changes with the cell's device, dtype or ties. Every use of the cell reads it.
  Flag revision;
  Flag frozen;
  bool is_parameter = false;

  /// Guards the members below, and is held while the buffer is overwritten.
  std::mutex mutex;
  /// What a parameter's gradient is filed under. It is made on first reaching an autodiff device.
  Ref<Node> leaf;

 private:
  Array value_;
  std::uint64_t changes_ = 0;
};

using CellRef = std::shared_ptr<Cell>;

/// Runs `op` on the values of `cells`, which are distinct, followed by `others`, and gives the outputs to the cells.
/// A buffer that nothing else holds is overwritten in place.
void update_cells(Op op, std::span<const CellRef> cells, Inputs others);

}  // namespace kindling::detail
