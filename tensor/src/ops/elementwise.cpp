// Brings the operands of an elementwise op to one dtype, and runs it.

#include <limits>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling {
namespace detail {
namespace {

/// Tensors decide the dtype. Without one, scalars from an earlier op do, and then the kind of the host numbers.
DType dtype_of_operands(OpId id, std::span<Operand* const> operands) {
  std::optional<DType> of_tensors;
  std::optional<DType> of_scalars;
  Kind kind = Kind::boolean;
  for (const Operand* operand : operands) {
    const Value& x = operand->tensor;
    if (operand->number) {
      kind = std::min(kind, kind_of(operand->number->dtype()));
    } else if (x.is_scalar) {
      of_scalars = x.dtype;
    } else {
      if (!x.storage) check_usable(name_of(id), x);
      of_tensors = !of_tensors || of_tensors == x.dtype ? x.dtype : common_dtype(name_of(id), *of_tensors, x.dtype);
    }
  }
  return of_tensors.value_or(of_scalars.value_or(default_dtype(kind)));
}

/// What becomes of a host number at this position among the operands.
Scalar adjusted(OpId id, std::size_t position, Scalar number, DType dtype) {
  switch (id) {
    case OpId::div:
    case OpId::fmod:
    case OpId::floor_divide:
    case OpId::remainder:
      if (position == 1 && kind_of(dtype) == Kind::integer && !number.as<bool>()) fail(name_of(id), "division by zero");
      return number;
    case OpId::shift_left:
    case OpId::shift_right: return position == 1 && !number.fits(dtype) ? 64 : number;
    default: break;
  }
  // A comparison sees the number as the tensor would hold it, so that bf16(0.1) equals 0.1.
  if (id < OpId::eq || id > OpId::ge || compute_dtype(dtype) == dtype) return number;
  std::uint16_t element = 0;
  store(name_of(id), number, dtype, &element);
  return load(dtype, &element);
}

Value as_input(OpId id, std::size_t position, Operand& operand, DType dtype) {
  Value& x = operand.tensor;
  if (operand.number) return make_scalar(name_of(id), adjusted(id, position, *operand.number, dtype), dtype);
  if (x.dtype == (x.is_scalar ? compute_dtype(dtype) : dtype)) return std::move(x);
  return x.is_scalar ? make_scalar(name_of(id), load(x.dtype, x.data()), dtype) : cast(x, dtype);
}

void check_broadcasts_to(std::string_view who, std::string_view role, const Shape& shape, const Value& x) {
  if (!can_broadcast(shape, x.shape)) fail(who, "cannot broadcast ", role, " ", shape, " to the tensor's ", x.shape);
}

}  // namespace

Value elementwise(OpId id, const Value& x) { return std::move(dispatch(id, {&x, 1})[0]); }

Value elementwise(OpId id, Operand&& a, Operand&& b) {
  if (id == OpId::pow && b.number && b.number->as<double>() == 2)
    return elementwise(OpId::mul, Operand(a), std::move(a));
  Operand* const operands[] = {&a, &b};
  const DType dtype = dtype_of_operands(id, operands);
  const Value inputs[] = {as_input(id, 0, a, dtype), as_input(id, 1, b, dtype)};
  return std::move(dispatch(id, inputs)[0]);
}

Value elementwise(OpId id, Operand&& a, Operand&& b, Operand&& c) {
  Operand* const operands[] = {&a, &b, &c};
  const bool has_condition = id == OpId::where;
  const DType dtype = dtype_of_operands(id, std::span(operands).subspan(has_condition ? 1 : 0));
  const Value inputs[] = {as_input(id, 0, a, has_condition ? DType::boolean : dtype), as_input(id, 1, b, dtype),
                          as_input(id, 2, c, dtype)};
  return std::move(dispatch(id, inputs)[0]);
}

Value where(const Value& condition, Operand a, Operand b) {
  return elementwise(OpId::where, condition, std::move(a), std::move(b));
}

Value masked_fill(const Value& x, const Value& mask, Operand value) {
  check_broadcasts_to("masked_fill", "the mask", mask.shape, x);
  check_broadcasts_to("masked_fill", "the value", value.tensor.shape, x);
  if (value.number) make_scalar("masked_fill", *value.number, x.dtype);
  return cast(where(mask, std::move(value), x), x.dtype);
}

Value clamp(const Value& x, std::optional<Operand> low, std::optional<Operand> high) {
  if (!low && !high) fail("clamp", "needs at least one bound");
  if (kind_of(x.dtype) == Kind::integer && !(low && high)) {
    return low ? elementwise(OpId::maximum, x, std::move(*low)) : elementwise(OpId::minimum, x, std::move(*high));
  }
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return elementwise(OpId::clamp, x, std::move(low).value_or(-infinity), std::move(high).value_or(infinity));
}

}  // namespace detail

Tensor clamp(const Tensor& x, std::optional<FloatArg> low, std::optional<FloatArg> high) {
  return Tensor(detail::clamp(x.raw(), std::move(low), std::move(high)));
}

IntTensor clamp(const IntTensor& x, std::optional<IntArg> low, std::optional<IntArg> high) {
  return IntTensor(detail::clamp(x.raw(), std::move(low), std::move(high)));
}

BoolTensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  if (!(options.rtol >= 0 && options.atol >= 0)) detail::fail("isclose", "rtol and atol must not be negative");
  detail::broadcast_shapes("isclose", a.shape(), b.shape());
  const Tensor x = detail::widened(a.detach());
  const Tensor y = detail::widened(b.detach());
  const Tensor distance = abs(x - y);
  const BoolTensor close = (x == y) | (isfinite(distance) & (distance <= options.atol + options.rtol * abs(y)));
  return options.equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  return isclose(a, b, options).all().item();
}

}  // namespace kindling
