#include <cmath>

#include "kindling/backend.hpp"
#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"

namespace kindling::detail {
namespace {

Backend* backend_for(const TensorOptions& options) { return &options.device.value_or(Device::cpu()).backend(); }

IntTensor count_up(std::string_view who, std::int64_t count, Backend* backend) {
  check_shape(who, {count}, DType::i64);
  return IntTensor(dispatch({OpId::arange, attr::Creation{{count}, DType::i64}}, {}, backend)[0]);
}

Value arange_of_ints(Scalar start, Scalar stop, Scalar step, DType dtype, Backend* backend) {
  __extension__ using Wide = __int128;  // holds the difference of any two 64-bit integers
  const Wide first = start.as<Wide>();
  const Wide stride = step.as<Wide>();
  const Wide count = std::max<Wide>((stop.as<Wide>() - first + stride + (stride > 0 ? -1 : 1)) / stride, 0);
  if (count > std::numeric_limits<std::int64_t>::max()) fail("arange", "the size is too large: it overflows");
  if (const Wide last = first + (count - 1) * stride; count > 0) {
    make_scalar("arange", start, dtype);
    make_scalar("arange", last < 0 ? Scalar(static_cast<std::int64_t>(last)) : static_cast<std::uint64_t>(last), dtype);
  }
  IntTensor x = count_up("arange", static_cast<std::int64_t>(count), backend);
  if (stride != 1) x *= step.as<std::int64_t>();
  if (first != 0) x += start.as<std::int64_t>();
  return x.cast(dtype).raw();
}

}  // namespace

DType dtype_for(std::string_view who, Kind kind, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(default_dtype(kind));
  if (kind_of(dtype) != kind) {
    fail(who, "the dtype ", dtype, " is not of the same kind as ", default_dtype(kind),
         "; floats go in a Tensor, ints in an IntTensor and bools in a BoolTensor");
  }
  return dtype;
}

TensorOptions options_like(const Array& model, const TensorOptions& options) {
  return {options.dtype.value_or(model.dtype), options.device.value_or(model.device())};
}

Value empty(const Shape& shape, Kind kind, const TensorOptions& options) {
  // Bools must be 0 or 1, and a recording must see the same elements each time.
  if (kind == Kind::boolean || current_recording() != 0) return full(shape, 0, kind, options);
  Value x;
  static_cast<Layout&>(x) = Layout::dense(shape, dtype_for("empty", kind, options), "empty");
  x.backend = backend_for(options);
  x.storage = x.backend->allocate(x.bytes());
  return x;
}

Value full(const Shape& shape, Scalar value, Kind kind, const TensorOptions& options) {
  const DType dtype = dtype_for("full", kind, options);
  const Value scalar = make_scalar("full", value, dtype);
  return std::move(dispatch({OpId::full, attr::Creation{shape, dtype}}, {&scalar, 1}, backend_for(options))[0]);
}

Value full_like(const Array& model, const Shape& shape, Scalar value) {
  return full(shape, value, kind_of(model.dtype), options_like(model));
}

Value iota(const Array& model, std::int64_t count) {
  return count_up("arange", count, &model.device().backend()).raw();
}

Value arange(Scalar start, Scalar stop, Scalar step, Kind kind, const TensorOptions& options) {
  const DType dtype = dtype_for("arange", kind, options);
  const auto first = start.as<double>();
  const auto stride = step.as<double>();
  if (stride == 0 || !std::isfinite(first) || !std::isfinite(stop.as<double>()) || !std::isfinite(stride)) {
    fail("arange", "cannot go from ", start, " to ", stop, " with step ", step);
  }
  if (kind == Kind::integer) return arange_of_ints(start, stop, step, dtype, backend_for(options));
  const double count = std::max(std::ceil((stop.as<double>() - first) / stride), 0.0);
  if (count >= 0x1p63) fail("arange", "the size is too large: it overflows");
  const IntTensor steps = count_up("arange", static_cast<std::int64_t>(count), backend_for(options));
  if (first == 0 && stride == 1) return steps.to_float(dtype).raw();
  return (first + stride * steps.to_float(DType::f64)).cast(dtype).raw();
}

Value linspace(double start, double stop, std::int64_t steps, const TensorOptions& options) {
  const Tensor position = count_up("linspace", steps, backend_for(options)).to_float(DType::f64);
  const double step = steps > 1 ? (stop - start) / static_cast<double>(steps - 1) : 0;
  // Each half counts whole steps from its own end, so both ends are exact, and so is all between if the step is.
  const Tensor values =
      kindling::where(position < ceil_div(steps, 2), start + step * position, stop - step * (steps - 1 - position));
  return values.cast(dtype_for("linspace", Kind::floating, options)).raw();
}

Value eye(std::int64_t rows, std::int64_t columns, Kind kind, const TensorOptions& options) {
  Backend* backend = backend_for(options);
  const BoolTensor diagonal = count_up("eye", rows, backend).unsqueeze(1) == count_up("eye", columns, backend);
  return cast(diagonal.raw(), dtype_for("eye", kind, options));
}

}  // namespace kindling::detail
