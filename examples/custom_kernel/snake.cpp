#include "snake.hpp"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "snake_kernels.hpp"

using namespace kindling;

namespace {

template <class Work>
void on_cpu(const KernelArgs& k) {
  const Work work(k);
  const std::size_t count = k.input<float>(0).size();
  for (std::size_t i = 0; i < count; ++i) work(i);
}

/// An op on (x, alpha, …) whose outputs are all shaped like `x`.
template <class Work>
CustomOp make_op(std::string name, std::size_t output_count) {
  const auto outputs = [output_count](const std::vector<TensorSpec>& inputs) {
    const Shape& x = inputs[0].shape;
    const Shape& alpha = inputs[1].shape;
    if (x.size() != 2 || alpha != Shape{x[1]}) {
      throw Error("snake: needs [rows, features] and [features], and got " + to_string(x) + " and " + to_string(alpha));
    }
    return std::vector(output_count, inputs[0]);
  };
  CustomOpDefinition definition{.name = std::move(name), .outputs = outputs, .cpu = on_cpu<Work>};
#ifdef SNAKE_HAS_CUDA
  definition.cuda = on_cuda<Work>;
#endif
  return CustomOp(std::move(definition));
}

}  // namespace

Tensor snake(const Tensor& x, const Tensor& alpha) {
  static const CustomOp forward = make_op<Forward>("snake", 1);
  static const CustomOp backward = make_op<Backward>("snake_backward", 2);

  const auto gradients = [x, alpha](const Tensor& dy) {
    const auto [dx, dalpha] = backward.call<Tensor, Tensor>(x, alpha, dy);
    return std::vector{dx, dalpha.sum(0)};
  };
  return custom_gradient(forward(x, alpha), {x, alpha}, gradients, "snake");
}
