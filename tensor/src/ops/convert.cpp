// The same elements in another dtype, buffer or device.

#include <algorithm>

#include "kindling/backend.hpp"
#include "kindling/detail/building_blocks.hpp"
#include "kindling/modes.hpp"

namespace kindling::detail {

Value cast(const Value& x, DType dtype, Kind kind) {
  check_usable("cast", x);
  if (kind_of(dtype) != kind) {
    fail("cast", "the dtype ", dtype, " is not of the same kind as ", default_dtype(kind),
         "; to_float(), to_int() and to_bool() each give their own kind");
  }
  return cast(x, dtype);
}

Value cast(const Value& x, DType dtype) {
  check_usable("cast", x);
  return x.dtype == dtype ? x : run_op({OpId::cast, attr::ToDType{dtype}}, x);
}

Value bitcast(const Value& x, DType dtype, Kind kind) {
  return run_op({OpId::bitcast, attr::ToDType{dtype_for("bitcast", kind, {.dtype = dtype})}}, detached(x));
}

Value to_device(const Value& x, Device device) {
  // Off an autodiff device nothing has a history.
  const Value source = device.is_autodiff() ? x : detached(x);
  return std::move(dispatch({OpId::to_device, attr::ToDevice{device}}, {&source, 1}, &device.backend())[0]);
}

Value contiguous(const Value& x) {
  check_usable("contiguous", x);
  return x.is_contiguous() ? x : clone(x);
}

Value clone(const Value& x) { return run_op(OpId::copy, x); }

Value require_grad(const Value& x) {
  check_usable("require_grad", x);
  if (!x.backend->is_autodiff()) {
    fail("require_grad", "the tensor is on ", x.device(), ", which tracks no gradients; ",
         "wrap the device in autodiff() and move it there");
  }
  return {x, {x.backend->new_leaf(Node::Role::leaf), 0}};
}

DType common_dtype(std::string_view who, DType a, DType b) {
  if (a == b) return a;
  try {
    return promote_types(a, b);
  } catch (const Error& error) {
    fail(who, error.what());
  }
}

void promote_all(std::string_view who, std::span<Value> values) {
  if (values.empty()) fail(who, "needs at least one tensor");
  DType dtype = values[0].dtype;
  for (const Value& value : values) {
    check_usable(who, value);
    dtype = common_dtype(who, dtype, value.dtype);
  }
  for (Value& value : values) {
    if (value.dtype != dtype) value = cast(value, dtype);
  }
}

void promote_for_product(std::string_view who, std::span<Value> values) {
  const DType lowered = thread_modes().autocast;
  if (lowered != DType::f32 &&
      std::ranges::all_of(values, [](const Value& x) { return x.defined() && compute_dtype(x.dtype) == DType::f32; })) {
    for (Value& value : values) value = cast(value, lowered);
  }
  promote_all(who, values);
}

DType sensitive_dtype(DType dtype) { return thread_modes().autocast == DType::f32 ? dtype : compute_dtype(dtype); }

Value as_tensor(std::string_view who, Operand operand, const Array& model) {
  if (operand.number) {
    make_scalar(who, *operand.number, model.dtype);
    return full_like(model, {}, *operand.number);
  }
  check_usable(who, operand.tensor);
  return cast(operand.tensor, model.dtype);
}

}  // namespace kindling::detail
