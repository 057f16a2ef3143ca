#pragma once

#include <string>
#include <utility>

#include "kindling/state.hpp"
#include "kindling/tensor.hpp"

namespace kindling {

/// A cell that gradients are computed for. It works wherever a `Tensor` does, and is tracked while it is on an autodiff
/// device and not frozen. Copies share the cell.
class Parameter : public AnyState, public detail::TensorMethods<Parameter, Tensor, Kind::floating> {
 public:
  Parameter() = default;
  /// A new cell. Throws inside `compile`.
  Parameter(const Tensor& initial);
  /// Would make a new cell, unseen by the optimizer: use `assign`.
  Parameter& operator=(const Tensor&) = delete;

  /// The current value, tracked if this parameter is.
  Tensor value() const { return Tensor(raw()); }
  operator Tensor() const { return value(); }
  /// The same with its kind erased.
  Value raw() const;
  /// Detaches, keeps the cell's device and dtype, and refuses another shape.
  void assign(const Tensor& value) const { write(value.raw()); }

  /// Gives up this cell and shares that of `other`, which must have the same shape. Tie before making an optimizer.
  void tie(const Parameter& other);
  /// A tensor has no cell to share.
  void tie(const Tensor&) = delete;

  /// A frozen parameter is not tracked, so it gets no gradient and no update.
  void freeze(bool frozen = true) const;
  void unfreeze() const { freeze(false); }
  bool is_frozen() const;

  /// The dotted name under which `Module::parameters()` found this handle; else empty.
  const std::string& name() const { return name_; }
  /// Another handle to this cell, under that name.
  Parameter named(std::string name) const {
    Parameter copy = *this;
    copy.name_ = std::move(name);
    return copy;
  }

 private:
  std::string name_;
};

}  // namespace kindling
