// `CustomOp` with CPU kernels. examples/custom_kernel checks a CUDA kernel, which takes nvcc to build.

#include "kindling/custom_op.hpp"

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "kindling/state.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

using Specs = std::vector<TensorSpec>;

Specs like_the_first(const Specs& inputs) { return {inputs.at(0)}; }

/// Adds its position to each element, so that the order in which the kernel sees them shows.
void add_position(const KernelArgs& k) {
  const auto x = k.input<float>(0);
  const auto y = k.output<float>(0);
  for (std::size_t i = 0; i < x.size(); ++i) y[i] = x[i] + static_cast<float>(i);
}

CustomOp ramp_op() { return CustomOp({.name = "ramp", .outputs = like_the_first, .cpu = add_position}); }

}  // namespace

TEST(CustomOp, GetsContiguousElementsEagerAndCompiled) {
  const CustomOp ramp = ramp_op();
  const Tensor x = Tensor::from({10, 20, 30, 40}, {2, 2});
  const auto views = [&](const Tensor& t) {
    return cat({ramp(t.transpose()), ramp(t[1].expand({2, 2})), ramp(t.narrow(0, 1, 1)), ramp((t * 2).flip(1))});
  };
  const std::vector<double> expected{10, 31, 22, 43, 30, 41, 32, 43, 30, 41, 40, 21, 82, 63};
  expect_values(views(x), expected);
  expect_values(compile(views)(x), expected);
}

TEST(CustomOp, TakesAndGivesEveryKind) {
  const auto outputs = [](const Specs& in) {
    return Specs{{in[0].shape, DType::f64}, {in[0].shape, DType::boolean}, {{}, DType::i32}};
  };
  const auto kernel = [](const KernelArgs& k) {
    EXPECT_EQ(k.input_count(), 2U);
    EXPECT_EQ(k.output_count(), 3U);
    EXPECT_EQ(k.input_spec(1).dtype, DType::boolean);
    EXPECT_EQ(k.output_spec(2).shape, Shape{});
    EXPECT_EQ(k.stream(), nullptr);
    const auto numbers = k.input<std::int64_t>(0);
    std::int32_t kept = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const bool keep = k.input<bool>(1)[i];
      k.output<double>(0)[i] = keep ? static_cast<double>(numbers[i]) / 2 : 0;
      k.output<bool>(1)[i] = !keep;
      kept += keep ? 1 : 0;
    }
    k.output<std::int32_t>(2)[0] = kept;
  };
  const CustomOp op({.name = "halve_kept", .outputs = outputs, .cpu = kernel});
  const auto f = [&](const IntTensor& x) { return op.call<Tensor, BoolTensor, IntTensor>(x, x > 2); };
  const IntTensor x = IntTensor::from({1, 3, 5});
  for (const auto& [halves, dropped, kept] : {f(x), compile(f)(x)}) {
    expect_values(halves, {0, 1.5, 2.5});
    expect_values(dropped, {true, false, false});
    expect_values(kept, {2});
  }
  const auto count_alone = compile([&](const IntTensor& t) { return std::get<2>(f(t)) + 1; });
  expect_values(count_alone(x), {3});
}

TEST(CustomOp, RunsOncePerCompiledCallAndShowsInThePlan) {
  int runs = 0;
  const auto counted = [&](const KernelArgs& k) {
    ++runs;
    add_position(k);
  };
  const CustomOp op({.name = "counted", .outputs = like_the_first, .cpu = counted});
  const auto twice = compile([op](const Tensor& x) { return op(x) + op(x); });
  for (int call = 1; call <= 5; ++call) {
    expect_values(twice(Tensor::full({2}, call)), {2.0 * call, 2.0 * call + 2});
    EXPECT_EQ(runs, call);
  }
  EXPECT_NE(to_string(twice.plan()).find("counted"), std::string::npos) << twice.plan();
}

TEST(CustomOp, IsNotMergedWithAnotherOfItsName) {
  const auto fill = [](float value) {
    const auto kernel = [value](const KernelArgs& k) { k.output<float>(0)[0] = value; };
    return CustomOp({.name = "fill", .outputs = like_the_first, .cpu = kernel});
  };
  const auto f = compile([one = fill(1), ten = fill(10)](const Tensor& x) { return one(x) + ten(x); });
  expect_values(f(Tensor::zeros({1})), {11});
}

TEST(CustomOp, NeverWritesOverItsOwnInput) {
  const auto reverse = [](const KernelArgs& k) {
    const auto x = k.input<float>(0);
    for (std::size_t i = 0; i < x.size(); ++i) k.output<float>(0)[i] = x[x.size() - 1 - i];
  };
  const CustomOp op({.name = "reverse", .outputs = like_the_first, .cpu = reverse});
  const State<Tensor> cell = Tensor::from({1, 2, 3, 4});
  const auto step = compile([&] { cell.assign(op(op(op(cell.value())))); });
  for (int call = 0; call < 3; ++call) step();
  expect_values(cell.value(), {4, 3, 2, 1});
}

TEST(CustomOp, WithoutAGradientSaysHowToGiveItOne) {
  const Tensor x = Tensor::ones({2}, {.device = autodiff(Device::cpu())}).require_grad();
  const Tensor y = ramp_op()(x);
  EXPECT_EQ(y.device(), x.device());
  expect_error([&] { (y + x).sum().backward(); }, {"ramp", "custom_gradient"});
}

TEST(CustomOp, NeedsAWholeDefinition) {
  expect_error([] { CustomOp({.outputs = like_the_first, .cpu = add_position}); }, {"CustomOp", "name"});
  expect_error([] { CustomOp({.name = "ramp", .cpu = add_position}); }, {"ramp", "outputs"});
  expect_error([] { CustomOp({.name = "ramp", .outputs = like_the_first}); }, {"ramp", "kernel"});
}

TEST(CustomOp, MistakesNameTheOp) {
  const CustomOp ramp = ramp_op();
  const Tensor x = Tensor::ones({2});
  expect_error([&] { ramp(x.cast(DType::f64)); }, {"ramp", "f64", "f32"});
  expect_error([&] { ramp.call<IntTensor>(x); }, {"ramp"});
  expect_error([&] { ramp.call<Tensor, Tensor>(x); }, {"ramp", "1", "2"});
  expect_error([&] { ramp(Tensor()); }, {"ramp", "undefined"});
  const auto reads_two = [](const KernelArgs& k) { k.input<float>(1); };
  expect_error([&] { CustomOp({"greedy", like_the_first, reads_two})(x); }, {"greedy", "input 1"});
  expect_error([&] { CustomOp({"gpu_only", like_the_first, nullptr, add_position})(x); }, {"gpu_only", "cpu"});
}

TEST(CustomOp, ThatThrowsLeavesTheStateAlone) {
  const auto picky = [](const KernelArgs& k) {
    if (k.input<float>(0)[0] < 0) throw std::domain_error("negative");
    add_position(k);
  };
  const CustomOp op({.name = "picky", .outputs = like_the_first, .cpu = picky});
  const State<Tensor> total = Tensor::zeros({1});
  const auto step = compile([&](const Tensor& x) { total.assign(total.value() + op(x)); });
  step(Tensor::from({2}));
  EXPECT_THROW(step(Tensor::from({-1})), std::domain_error);
  step(Tensor::from({3}));
  expect_values(total.value(), {5});
}

BACKEND_TEST(CustomOp, NeverFallsBackToTheHost) {
  const CustomOp ramp = ramp_op();
  const auto compiled = compile([&](const Tensor& x) { return ramp(x); });
  if (device.is_cpu()) {
    expect_values(compiled(floats({1, 1})), {1, 2});
  } else {
    expect_error([&] { ramp(floats({1, 1})); }, {"ramp", "cuda"});
    expect_error([&] { compiled(floats({1, 1})); }, {"ramp", "cuda"});
  }
}

}  // namespace kindling::test
