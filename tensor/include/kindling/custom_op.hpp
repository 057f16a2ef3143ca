#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): a pointer to it is CUDA's cudaStream_t

namespace kindling {

/// All that is known of a tensor before it is computed.
struct TensorSpec {
  Shape shape = {};
  DType dtype = DType::f32;
};

/// The contiguous elements of a kernel's input or output. It converts to a pointer, so it can be subscripted or passed
/// to a CUDA kernel.
template <class T>
class Elements {
 public:
  Elements(T* data, const Shape& shape) : data_(data), shape_(shape) {}

  operator T*() const { return data_; }
  T* data() const { return data_; }
  std::size_t size() const { return static_cast<std::size_t>(shape_.numel()); }
  const Shape& shape() const { return shape_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size(); }

 private:
  T* data_;
  Shape shape_;
};

/// What a custom kernel works on. On CUDA the addresses are the device's.
class KernelArgs {
 public:
  KernelArgs(const Op& op, std::span<const Value> inputs, std::span<const Value> outputs, CUstream_st* stream)
      : op_(op), inputs_(inputs), outputs_(outputs), stream_(stream) {}

  /// Throws if there is no such input, or its elements are not `T`s.
  template <Element T>
  Elements<const T> input(std::size_t i) const {
    const Value& value = checked("input", inputs_, i, dtype_of<T>);
    return {value.data<const T>(), value.shape};
  }
  /// Likewise. The kernel must write every element.
  template <Element T>
  Elements<T> output(std::size_t i) const {
    const Value& value = checked("output", outputs_, i, dtype_of<T>);
    return {value.data<T>(), value.shape};
  }
  TensorSpec input_spec(std::size_t i) const { return spec(checked("input", inputs_, i, std::nullopt)); }
  TensorSpec output_spec(std::size_t i) const { return spec(checked("output", outputs_, i, std::nullopt)); }
  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return outputs_.size(); }
  /// The `cudaStream_t` to launch on; null on the CPU.
  CUstream_st* stream() const { return stream_; }

 private:
  static TensorSpec spec(const Value& value) { return {value.shape, value.dtype}; }
  const Value& checked(const char* role, std::span<const Value> values, std::size_t i,
                       std::optional<DType> dtype) const;

  const Op& op_;
  std::span<const Value> inputs_;
  std::span<const Value> outputs_;
  CUstream_st* stream_;
};

/// What a `CustomOp` is made from.
struct CustomOpDefinition {
  /// Shown in errors, plans and graphs.
  std::string name = {};
  /// The outputs for these inputs. Throw here to refuse them.
  std::function<std::vector<TensorSpec>(const std::vector<TensorSpec>&)> outputs = nullptr;
  std::function<void(const KernelArgs&)> cpu = nullptr;
  /// Launches on `stream()`, and neither waits nor allocates: under `compile` the launch is captured into a graph.
  std::function<void(const KernelArgs&)> cuda = nullptr;
};

/// An op with your own kernels. It runs eagerly and under `compile`; `custom_gradient` gives it a gradient. Its outputs
/// must depend on its inputs alone, since `compile` may merge equal calls.
class CustomOp {
 public:
  /// Throws without a name, a shape rule, or at least one kernel.
  explicit CustomOp(CustomOpDefinition definition);

  /// Runs an op whose one output is a float tensor. The inputs may be of any kinds.
  template <TensorLike... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return std::get<0>(call<Tensor>(inputs...));
  }

  /// Runs an op with outputs of the given kinds: `auto [y, mask] = op.call<Tensor, BoolTensor>(x);`
  template <AnyTensor... Outputs, TensorLike... Inputs>
  std::tuple<Outputs...> call(const Inputs&... inputs) const {
    const Values outputs = run({inputs.raw()...}, {Outputs::kind...});
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::tuple<Outputs...>(Outputs(outputs[I])...);
    }(std::index_sequence_for<Outputs...>());
  }

 private:
  Values run(std::vector<Value> inputs, const std::vector<Kind>& kinds) const;

  std::shared_ptr<const CustomOpDefinition> definition_;
};

}  // namespace kindling
