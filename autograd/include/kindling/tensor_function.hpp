#pragma once

#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

// A struct, since nvcc drops the unused parameter of an alias and leaves no pack to expand.
template <std::size_t>
struct TensorArgument {
  using Type = const Tensor&;
};

/// The smallest number of tensors, up to 8, that `F` can be called with; 0 if there is none.
template <class F, std::size_t... I>
constexpr std::size_t tensor_arity(std::index_sequence<I...> /*so_far*/) {
  if constexpr (sizeof...(I) > 0 && std::is_invocable_v<F&, typename TensorArgument<I>::Type...>) {
    return sizeof...(I);
  } else if constexpr (sizeof...(I) == 8) {
    return 0;
  } else {
    return tensor_arity<F>(std::make_index_sequence<sizeof...(I) + 1>());
  }
}

void check_argument_count(std::size_t given, std::size_t taken);

template <class F>
auto call_with_tensors(F& f, const std::vector<Tensor>& inputs) {
  constexpr std::size_t arity = tensor_arity<F>(std::index_sequence<>());
  if constexpr (arity == 0) {
    return f(inputs);
  } else {
    check_argument_count(inputs.size(), arity);
    return
        [&]<std::size_t... I>(std::index_sequence<I...>) { return f(inputs[I]...); }(std::make_index_sequence<arity>());
  }
}

}  // namespace detail

/// Any function from float tensors to one float tensor. It may take them one by one, or as a `std::vector<Tensor>`.
class TensorFunction {
 public:
  template <class F>
    requires(!std::is_same_v<F, TensorFunction>)
  TensorFunction(F f)
      : call_([f = std::move(f)](const std::vector<Tensor>& inputs) mutable -> Tensor {
          return detail::call_with_tensors(f, inputs);
        }) {}

  Tensor operator()(const std::vector<Tensor>& inputs) const { return call_(inputs); }

 private:
  std::function<Tensor(const std::vector<Tensor>&)> call_;
};

}  // namespace kindling
