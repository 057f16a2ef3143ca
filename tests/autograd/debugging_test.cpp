// Finding a NaN, and looking at a graph.

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

AUTODIFF_TEST(Anomaly, NamesTheFirstForwardOpAtFault) {
  const Tensor x = floats({1, -1}).require_grad();
  const DetectAnomaly guard;
  expect_error([&] { tanh(sqrt(x * 2) + 1).sum().item(); }, {"sqrt", "NaN"});
  expect_error([&] { tanh(exp(x * 1000)).sum().item(); }, {"exp", "infinity"});
  expect_error([&] { log(x.detach()).sum().item(); }, {"log"});
}

AUTODIFF_TEST(Anomaly, NamesTheOpWhoseBackwardIsAtFault) {
  const Tensor x = floats({0, 4}).require_grad();
  const DetectAnomaly guard;
  const Tensor y = (sqrt(tanh(x)) * 2).sum();
  EXPECT_TRUE(std::isfinite(y.item()));
  expect_error([&] { y.backward().at(x).to_vector(); }, {"sqrt", "backward"});
}

AUTODIFF_TEST(Anomaly, NamesACustomLayer) {
  const Tensor x = floats({1}).require_grad();
  const Tensor y = custom_gradient(x * 2, {x}, [](const Tensor& g) { return std::vector{g / 0}; }, "blow_up");
  const DetectAnomaly guard;
  expect_error([&] { y.backward().at(x).item(); }, {"blow_up", "backward"});
}

AUTODIFF_TEST(Anomaly, IsOffOutsideItsScope) {
  {
    const DetectAnomaly guard;
  }
  expect_values(sqrt(floats({-1}).require_grad()), {NAN});
}

AUTODIFF_TEST(Anomaly, AcceptsGradientsWhoseRulesDiscardANan) {
  const Tensor x = floats({0, 0}).require_grad();
  const DetectAnomaly guard;
  expect_values(x.norm().backward().at(x), {0, 0});
  expect_values(pow(x, floats({0, 2})).sum().backward().at(x), {0, 0});
}

AUTODIFF_TEST(Anomaly, NamesAnOptimizerThatWritesInPlace) {
  const Parameter w = floats({1});
  optim::Adam optimizer({w}, {.eps = 0});
  const Gradients zero = (w * 0).backward();
  const auto update = [&] {
    const DetectAnomaly guard;
    optimizer.step(zero);
  };
  expect_error(update, {"adam", "NaN"});
  expect_values(w, {1});
}

AUTODIFF_TEST(Anomaly, LeavesHealthyTrainingAsItWas) {
  const Mlp watched(device);
  const Mlp plain(device);
  copy_parameters(plain, watched);
  const Batch batch(device, 8);
  const auto train = [&](const Mlp& model) {
    optim::AdamW optimizer(model.parameters());
    for (int step = 0; step < 3; ++step) optimizer.step(nn::cross_entropy(model(batch.x), batch.y).backward());
  };
  train(plain);
  const DetectAnomaly guard;
  train(watched);
  expect_same_parameters(watched, plain, exactly);
}

AUTODIFF_TEST(Anomaly, ReachesIntoACompiledFunction) {
  const auto slope = compile([](const Tensor& at) {
    const Tensor x = at.require_grad();
    return sqrt(x).backward().at(x);
  });
  expect_values(slope(floats({-1})), {NAN});
  const DetectAnomaly guard;
  expect_values(slope(floats({4})), {0.25});
  expect_error([&] { slope(floats({-1})).item(); }, {"sqrt", "NaN"});
  expect_error([&] { slope(floats({0})).item(); }, {"sqrt", "backward"});
  expect_values(slope(floats({16})), {0.125});
}

AUTODIFF_TEST(Dot, ShowsFloatOpsAndNoIntOrBoolWork) {
  const Tensor x = floats({1, -2, 3}).require_grad();
  const BoolTensor keep = (x > 0) ^ ~isnan(x);
  const IntTensor order = (x.argsort() << 1) >> 1;
  const std::string dot = to_dot(tanh(where(keep, x, 0)).gather(0, order).sum());

  EXPECT_TRUE(dot.starts_with("digraph")) << dot;
  EXPECT_EQ(occurrences(dot, "{"), occurrences(dot, "}")) << dot;
  for (const char* op : {"where", "tanh", "gather", "sum"}) EXPECT_EQ(occurrences(dot, op), 1) << op << '\n' << dot;
  for (const char* op : {"bitwise", "isnan", "shift", "argsort"}) EXPECT_EQ(occurrences(dot, op), 0) << dot;
  for (const char* saved : {"bool", "i64"}) EXPECT_GE(occurrences(dot, saved), 1) << dot;
}

AUTODIFF_TEST(Dot, ShowsASharedNodeOnceAndLeavesTheGraphUsable) {
  const Tensor x = floats({0}).require_grad();
  const Tensor h = exp(x);
  const Tensor y = h + h;
  const std::string dot = to_dot(y);
  EXPECT_EQ(occurrences(dot, "exp"), 1) << dot;
  EXPECT_EQ(occurrences(dot, "->"), 3) << dot;
  expect_values(y.backward().at(x), {2});
  EXPECT_EQ(occurrences(to_dot(y), "exp"), 1) << "a spent graph still has its shape";
}

AUTODIFF_TEST(Dot, QuotesALayersName) {
  const Tensor x = floats({1}).require_grad();
  const std::string dot = to_dot(custom_gradient(x, {x}, [](const Tensor& g) { return std::vector{g}; }, R"(a "b")"));
  EXPECT_EQ(occurrences(dot, R"(a \"b\")"), 1) << dot;
}

AUTODIFF_TEST(Dot, IsUtf8WithoutControlCharacters) {
  const Tensor x = floats({1}).require_grad();
  const auto same = [](const Tensor& g) { return std::vector{g}; };
  const std::string dot = to_dot(custom_gradient(x, {x}, same, "é\xFF\x7F\n&\uFFFF"));
  EXPECT_EQ(occurrences(dot, R"("é\\xff\\u007f\\n&amp;)"
                             "\uFFFD"),
            1)
      << dot;
}

}  // namespace kindling::test
