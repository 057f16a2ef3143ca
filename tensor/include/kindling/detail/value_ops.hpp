#pragma once

// The compiled, kind-erased functions that the public templates are thin shells over.

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kindling/generator.hpp"
#include "kindling/index.hpp"
#include "kindling/op.hpp"
#include "kindling/options.hpp"
#include "kindling/value.hpp"

namespace kindling::detail {

/// An input of an elementwise op: a tensor, or a host number that takes on the other inputs' dtype.
struct Operand {
  Operand(const Value& tensor) : tensor(tensor) {}
  Operand(Value&& tensor) : tensor(std::move(tensor)) {}
  template <class T>
    requires requires(const T& x) { x.raw(); }
  explicit Operand(const T& x) : tensor(x.raw()) {}
  Operand(Scalar number) : number(number) {}
  template <Element T>
  Operand(T number) : number(number) {}

  Value tensor;
  std::optional<Scalar> number;
};

/// Elements in host memory. If `owner` is set, a tensor may keep it and use them where they lie.
struct HostElements {
  const void* data = nullptr;
  std::size_t count = 0;
  DType dtype = DType::f32;
  std::shared_ptr<void> owner = nullptr;
};

using ValuePair = std::pair<Value, Value>;

[[noreturn]] void throw_wrong_kind(const Array& array, Kind wanted);

// host.cpp
Value from_host(const HostElements& elements, const std::optional<Shape>& shape, Kind kind,
                const TensorOptions& options);
HostElements encode(std::span<const Scalar> numbers, Kind kind, const TensorOptions& options);
Value borrow(const HostElements& elements, const Shape& shape);
void copy_to_host(const char* caller, const Value& x, void* to, std::size_t count, DType dtype);
void check_readable(const char* caller, const Value& x);
void resize_for_reading(const Value& x, void* vector, void (*resize)(void*, std::size_t));
const void* host_address(const char* caller, const Value& x, DType dtype);

// create.cpp
Value empty(const Shape& shape, Kind kind, const TensorOptions& options);
Value full(const Shape& shape, Scalar value, Kind kind, const TensorOptions& options);
Value arange(Scalar start, Scalar stop, Scalar step, Kind kind, const TensorOptions& options);
Value linspace(double start, double stop, std::int64_t steps, const TensorOptions& options);
Value eye(std::int64_t rows, std::int64_t columns, Kind kind, const TensorOptions& options);
TensorOptions options_like(const Array& model, const TensorOptions& options = {});

// random.cpp
Value rand(const Shape& shape, Kind kind, const TensorOptions& options, const Generator& generator);
Value randn(const Shape& shape, const TensorOptions& options, const Generator& generator);
Value randint(Scalar low, Scalar high, const Shape& shape, Kind kind, const TensorOptions& options,
              const Generator& generator);
Value bernoulli(const Shape& shape, double p, Kind kind, const TensorOptions& options, const Generator& generator);
Value randperm(std::int64_t count, const TensorOptions& options, const Generator& generator);

// convert.cpp
Value cast(const Value& x, DType dtype, Kind kind);
Value cast(const Value& x, DType dtype);
Value bitcast(const Value& x, DType dtype, Kind kind);
Value to_device(const Value& x, Device device);
Value contiguous(const Value& x);
Value clone(const Value& x);
Value require_grad(const Value& x);

// elementwise.cpp
Value elementwise(OpId id, const Value& x);
Value elementwise(OpId id, Operand&& a, Operand&& b);
Value elementwise(OpId id, Operand&& a, Operand&& b, Operand&& c);
Value where(const Value& condition, Operand a, Operand b);
Value masked_fill(const Value& x, const Value& mask, Operand value);
Value clamp(const Value& x, std::optional<Operand> low, std::optional<Operand> high);

// views.cpp
Value reshape(const Value& x, const Shape& shape);
Value flatten(const Value& x, std::int64_t first, std::int64_t last);
Value squeeze(const Value& x, const Axes& axes);
Value unsqueeze(const Value& x, std::int64_t axis);
Value transpose(const Value& x, std::int64_t a, std::int64_t b);
Value permute(const Value& x, const Axes& axes);
Value expand(const Value& x, const Shape& shape);
Value narrow(const Value& x, std::int64_t axis, std::int64_t start, std::int64_t length);
Value flip(const Value& x, const Axes& axes);
Value unfold(const Value& x, std::int64_t axis, std::int64_t size, std::int64_t step);
std::vector<Value> split(const Value& x, std::int64_t size, std::int64_t axis);
std::vector<Value> split(const Value& x, const Sizes& sizes, std::int64_t axis);
std::vector<Value> chunk(const Value& x, std::int64_t chunks, std::int64_t axis);
std::vector<Value> meshgrid(const std::vector<Value>& vectors);

// assemble.cpp
Value cat(std::vector<Value> parts, std::int64_t axis);
Value stack(std::vector<Value> parts, std::int64_t axis);
Value repeat(const Value& x, const Shape& repeats);
Value repeat_interleave(const Value& x, std::int64_t repeats, std::optional<std::int64_t> axis);
Value repeat_interleave(const Value& x, const Value& repeats, std::optional<std::int64_t> axis);
Value roll(const Value& x, const Axes& shifts, const Axes& axes);
Value pad(const Value& x, const Sizes& padding, const PadOptions& options);
Value triangle(const Value& x, std::int64_t diagonal, bool lower);
Value diag(const Value& x, std::int64_t diagonal);

// reduce.cpp
Value reduce(OpId id, const Value& x, const Axes& axes, bool keepdim);
Value arg_reduce(OpId id, const Value& x, std::optional<std::int64_t> axis, bool keepdim);
ValuePair extreme(OpId id, const Value& x, std::int64_t axis, bool keepdim);
Value any_or_all(bool all, const Value& x, const Axes& axes, bool keepdim);
Value scan(OpId id, const Value& x, std::int64_t axis);
Value sum_to(const Value& x, const Shape& shape);

// statistics.cpp
Value var(const Value& x, const Axes& axes, const VarianceOptions& options);
Value stddev(const Value& x, const Axes& axes, const VarianceOptions& options);
Value norm(const Value& x, double p, const Axes& axes, bool keepdim);
Value logsumexp(const Value& x, const Axes& axes, bool keepdim);

// sort.cpp
Value argsort(const Value& x, std::int64_t axis, bool descending);
ValuePair sort(const Value& x, std::int64_t axis, bool descending);
ValuePair topk(const Value& x, std::int64_t k, const TopkOptions& options);
Value median(const Value& x);
ValuePair median(const Value& x, std::int64_t axis, bool keepdim);
Value searchsorted(const Value& sorted, const Value& values, bool right);

// gather.cpp
Value gather(const Value& x, std::int64_t axis, const Value& index);
Value index_select(const Value& x, std::int64_t axis, const Value& index);
Value scatter(OpId id, const Value& x, std::int64_t axis, const Value& index, Operand source);
Value nonzero(const Value& x);
Value masked_select(const Value& x, const Value& mask);

// subscript.cpp
Value index(const Value& x, const Indices& indices);
Value index_put(const Value& x, const Indices& indices, Operand values, bool accumulate);

// matmul.cpp, einsum.cpp
Value matmul(const Value& a, const Value& b);
Value dot(const Value& a, const Value& b);
Value outer(const Value& a, const Value& b);
Value einsum(std::string_view equation, std::vector<Value> operands);

// gradients.cpp
Gradients run_backward(const Tensor& root, const GradOptions* options);
HookHandle add_hook(const Tensor& x, std::function<Tensor(const Tensor&)> hook);

// print.cpp
std::string format(const Value& x);
std::ostream& print(std::ostream& out, const Value& x);

template <class T>
std::vector<T> wrap_all(std::vector<Value> values) {
  std::vector<T> tensors;
  tensors.reserve(values.size());
  for (Value& value : values) tensors.emplace_back(std::move(value));
  return tensors;
}

template <class T>
std::vector<Value> unwrap_all(const std::vector<T>& tensors) {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const T& tensor : tensors) values.push_back(tensor.raw());
  return values;
}

}  // namespace kindling::detail
