#include "nn/composite.hpp"

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/gradcheck.hpp"

namespace kindling::test {
namespace {

using Tensors = std::vector<Tensor>;

Tensors result_and_gradients(const TensorFunction& f, const Tensors& inputs, bool compiled) {
  const auto run = [&f](const Tensors& given) {
    Tensors leaves;
    for (const Tensor& input : given) leaves.push_back(input.require_grad());
    const Tensor y = f(leaves);
    Tensors results = grad(y.sum(), leaves);
    results.insert(results.begin(), y.detach());
    return results;
  };
  return compiled ? compile(run)(inputs) : run(inputs);
}

Tensors cast_all(Tensors tensors, DType dtype) {
  for (Tensor& tensor : tensors) tensor = tensor.cast(dtype);
  return tensors;
}

}  // namespace

void expect_results(const TensorFunction& f, const Tensors& inputs, const std::vector<std::vector<double>>& expected,
                    Here here) {
  for (const bool compiled : {false, true}) {
    const Tensors results = result_and_gradients(f, inputs, compiled);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "result " << i << (compiled ? ", compiled" : ", eager"));
      expect_values(results.at(i), expected[i], {}, here);
    }
  }
}

void expect_sound(const TensorFunction& f, const Tensors& inputs, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  for (const GradcheckResult& result : {gradcheck(f, inputs), gradgradcheck(f, inputs)}) {
    EXPECT_TRUE(result.ok) << result;
  }
  const Tensors eager = result_and_gradients(f, inputs, false);
  const Tensors compiled = result_and_gradients(f, inputs, true);
  for (std::size_t i = 0; i < eager.size(); ++i) expect_same(compiled[i], eager[i]);
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const Tensors narrow = cast_all(inputs, dtype);
    const Tensors results = result_and_gradients(f, narrow, false);
    const Tensors rounded = cast_all(result_and_gradients(f, cast_all(narrow, DType::f32), false), dtype);
    for (std::size_t i = 0; i < results.size(); ++i) expect_same(results[i], rounded[i], exactly);
  }
}

}  // namespace kindling::test
