#include "tensor/both_ways.hpp"

#include "kindling/autodiff.hpp"

namespace kindling::test {
namespace {

Results values_of(const std::vector<Given>& tensors) {
  Results values;
  for (const Given& tensor : tensors) values.push_back(tensor.value);
  return values;
}

Erased erased(const Function& f) {
  return [&f](const Results& inputs) { return f(Operands(inputs.begin(), inputs.end())); };
}

void expect_both_ways(const Erased& f, const std::vector<Given>& inputs, const std::vector<Given>& expected,
                      Tolerance tolerance, Here here) {
  for (const bool compiled : {false, true}) {
    const testing::ScopedTrace trace(here.file, here.line, compiled ? "compiled" : "eager");
    const Results results = (compiled ? compile_erased(f) : f)(values_of(inputs));
    ASSERT_EQ(results.size(), expected.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "result " << i);
      const Value& wanted = expected[i].value;
      switch (kind_of(wanted.dtype)) {
        case Kind::floating: expect_same(Tensor(results[i]), Tensor(wanted), tolerance, here); break;
        case Kind::integer: expect_same(IntTensor(results[i]), IntTensor(wanted), here); break;
        case Kind::boolean: expect_same(BoolTensor(results[i]), BoolTensor(wanted), here); break;
      }
    }
  }
}

}  // namespace

void expect_results(const Function& f, const std::vector<Given>& inputs, const std::vector<Given>& expected,
                    Tolerance tolerance, Here here) {
  expect_both_ways(erased(f), inputs, expected, tolerance, here);
}

void expect_gradients(const Function& f, const std::vector<Given>& inputs, const std::vector<Given>& expected,
                      Here here) {
  const auto gradients = [&f](Results arguments) {
    std::vector<Tensor> tracked;
    for (Value& argument : arguments) {
      if (kind_of(argument.dtype) != Kind::floating) continue;
      argument = tracked.emplace_back(Tensor(argument).require_grad()).raw();
    }
    return detail::unwrap_all(grad(Tensor(erased(f)(arguments).at(0)).sum(), tracked));
  };
  expect_both_ways(gradients, inputs, expected, {}, here);
}

void expect_failure(const Function& f, const std::vector<Given>& inputs, const std::vector<std::string_view>& parts,
                    Here here) {
  const Device device = inputs.at(0).value.device();
  for (const bool compiled : {false, true}) {
    const testing::ScopedTrace trace(here.file, here.line, compiled ? "compiled" : "eager");
    const auto call = [&] {
      (compiled ? compile_erased(erased(f)) : erased(f))(values_of(inputs));
      if (device.is_cuda()) device.synchronize();
    };
    expect_error(call, parts, here);
    EXPECT_EQ(IntTensor::arange(4, {.device = device}).sum().item(), 6);
  }
}

}  // namespace kindling::test
