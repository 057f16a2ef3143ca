#include "kindling/state.hpp"

#include <algorithm>

#include "kindling/backend.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/parameter.hpp"

namespace kindling {
namespace detail {
namespace {

Array read_cell(const CellRef& cell) {
  Interceptor* interceptor = Interceptor::current();
  return interceptor ? interceptor->read(cell) : cell->load();
}

/// `x` in the form that a cell holds.
Array as_cell_value(const Value& x) {
  const bool whole = x.is_contiguous() && x.offset == 0 && x.bytes() == x.storage->bytes && !x.storage->borrowed;
  Array value = whole ? x : clone(x);
  static_cast<Layout&>(value) = Layout::dense(x.shape, x.dtype);
  return value;
}

void make_leaf(Cell& cell) {
  if (cell.is_parameter && !cell.leaf) cell.leaf = cell.value().backend->new_leaf(Node::Role::parameter);
}

void replace_value(Cell& cell, const Value& x) {
  Array value = as_cell_value(x);
  const std::lock_guard lock(cell.mutex);
  cell.value_to_change() = std::move(value);
  make_leaf(cell);
  cell.revise();
}

/// Locks the cells and takes their values for the length of an op, so that the op can see which buffers are unshared.
class Checkout {
 public:
  Checkout(std::span<const CellRef> cells, Inputs others) : cells_(cells), locked_(cells.size()) {
    inputs_.reserve(cells.size() + others.size());
    std::transform(cells.begin(), cells.end(), locked_.begin(), [](const CellRef& cell) { return cell.get(); });
    std::sort(locked_.begin(), locked_.end());
    for (Cell* cell : locked_) cell->mutex.lock();
    for (const CellRef& cell : cells) inputs_.emplace_back(std::move(cell->value_to_change()));
    for (const Value& other : others) inputs_.emplace_back(detached(other));
  }
  Checkout(const Checkout&) = delete;
  Checkout& operator=(const Checkout&) = delete;
  ~Checkout() {
    for (std::size_t i = 0; i < cells_.size(); ++i) cells_[i]->value_to_change() = std::move(inputs_[i]);
    for (Cell* cell : locked_) cell->mutex.unlock();
  }

  void run(const Op& op) {
    // An op is blamed for a NaN only if its inputs had none, so they must outlast it.
    const Values not_to_be_overwritten = thread_modes().detect_anomaly ? inputs_ : Values();
    Values outputs = dispatch(op, inputs_);
    for (std::size_t i = 0; i < cells_.size(); ++i) inputs_[i].storage = std::move(outputs[i].storage);
  }

 private:
  std::span<const CellRef> cells_;
  SmallVector<Cell*, 32> locked_;
  Values inputs_;
};

Values read_inputs(std::span<const CellRef> cells, Inputs others) {
  Values inputs;
  inputs.reserve(cells.size() + others.size());
  for (const CellRef& cell : cells) inputs.emplace_back(read_cell(cell));
  for (const Value& other : others) inputs.emplace_back(detached(other));
  return inputs;
}

}  // namespace

void update_cells(Op op, std::span<const CellRef> cells, Inputs others) {
  if (info(op.id).decomposition && is_decomposed(op, read_inputs(cells.first(1), {}))) {
    const Values outputs = dispatch(op, read_inputs(cells, others));
    for (std::size_t i = 0; i < cells.size(); ++i) update_cells(OpId::assign, cells.subspan(i, 1), {&outputs[i], 1});
    return;
  }
  op.writes_state = true;
  Interceptor* interceptor = Interceptor::current();
  if (!interceptor) return Checkout(cells, others).run(op);

  const Values inputs = read_inputs(cells, others);
  Values outputs = dispatch(op, inputs);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    outputs[i].backend = inputs[i].backend;
    interceptor->write(cells[i], outputs[i]);
  }
}

}  // namespace detail

AnyState::AnyState(const AnyState& other) noexcept = default;
AnyState& AnyState::operator=(const AnyState& other) noexcept = default;
AnyState::~AnyState() = default;

AnyState::AnyState(const Value& initial) {
  detail::forbid_while_recording("State", "cannot make a new State or Parameter",
                                 "make it outside, once, and capture it");
  detail::check_usable("State", initial);
  cell_ = std::make_shared<detail::Cell>(detail::as_cell_value(detail::detached(initial)));
}

const std::shared_ptr<detail::Cell>& AnyState::cell() const {
  if (!cell_) detail::fail("State", "this State or Parameter is undefined; construct it from a tensor");
  cell_->revision.get();
  return cell_;
}

const Shape& AnyState::shape() const { return cell()->shape; }

DType AnyState::dtype() const {
  const std::lock_guard lock(cell()->mutex);
  return cell_->value().dtype;
}

Device AnyState::device() const {
  const std::lock_guard lock(cell()->mutex);
  return cell_->value().backend->device();
}

Value AnyState::read() const { return detail::read_cell(cell()); }

void AnyState::write(const Value& value) const {
  detail::check_usable("assign", value);
  if (value.shape != shape()) detail::fail("assign", "the State has shape ", shape(), ", and the value ", value.shape);
  const DType own = dtype();
  if (kind_of(value.dtype) != kind_of(own)) detail::fail("assign", "the State holds ", own, ", not ", value.dtype);
  const Value converted = detail::to_device(detail::cast(detail::detached(value), own), device());
  detail::update_cells(OpId::assign, {&cell_, 1}, {&converted, 1});
}

void AnyState::to(Device device) const {
  if (device == this->device()) return;
  detail::forbid_while_recording("to", "cannot move a State", "move it before the call");
  detail::replace_value(*cell_, detail::to_device(cell_->load(), device));
}

void AnyState::to(DType dtype) const {
  if (dtype == this->dtype()) return;
  detail::forbid_while_recording("to", "cannot convert a State", "convert it before the call");
  detail::replace_value(*cell_, detail::cast(cell_->load(), dtype, kind_of(this->dtype())));
}

Parameter::Parameter(const Tensor& initial) : AnyState(initial.raw()) {
  cell_->is_parameter = true;
  detail::make_leaf(*cell_);
}

Value Parameter::raw() const {
  Value value = read();
  if (value.backend->is_autodiff() && !cell_->frozen) value.edge.node = cell_->leaf;
  return value;
}

void Parameter::tie(const Parameter& other) {
  if (is(other)) return;
  detail::forbid_while_recording("tie", "cannot tie parameters", "tie them before the call");
  if (defined() && shape() != other.shape())
    detail::fail("tie", "the shapes ", shape(), " and ", other.shape(), " differ");
  if (defined()) cell_->revise();
  cell_ = other.cell();
}

void Parameter::freeze(bool frozen) const { cell()->frozen.set(frozen ? 1 : 0); }

bool Parameter::is_frozen() const { return static_cast<bool>(cell()->frozen); }

}  // namespace kindling
