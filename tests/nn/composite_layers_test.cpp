// `Embedding`, `Flatten`, `Upsample`, positions, `Sequential` and the initialisers.

#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kindling/nn/activations.hpp"
#include "kindling/nn/dropout.hpp"
#include "kindling/nn/embedding.hpp"
#include "kindling/nn/flatten.hpp"
#include "kindling/nn/init.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/positions.hpp"
#include "kindling/nn/sequential.hpp"
#include "kindling/nn/upsample.hpp"
#include "kindling/ops.hpp"
#include "nn/composite.hpp"
#include "support/backends.hpp"

namespace kindling::test {
namespace {

namespace init = nn::init;
using X = const Tensor&;
using Mode = nn::UpsampleMode;
using Names = std::vector<std::string>;

/// For some 30,000 draws, the tolerances are about five standard errors.
void expect_moments(X x, double mean, double deviation, Here here = {}) {
  expect_values(x.mean(), {mean}, {0, 0.03 * deviation}, here);
  expect_values(x.stddev(), {deviation}, {0.02, 0}, here);
}

}  // namespace

AUTODIFF_TEST(Embedding, LooksUpRowsAndSparesThePaddingRow) {
  const Tensor table = floats({1, 2, 3, 4, 5, 6}, {3, 2});
  const IntTensor indices = ints({2, 0, 2, 1}, {2, 2}, DType::u8);
  EXPECT_EQ(nn::embedding(indices, table).shape(), Shape({2, 2, 2}));
  expect_same(nn::embedding(ints({1}, Shape{}), table), floats({3, 4}));
  EXPECT_EQ(nn::embedding(IntTensor::zeros({0, 5}, on()), table).shape(), Shape({0, 5, 2}));
  expect_results([&](X w) { return nn::embedding(indices, w, {.padding_idx = -2}); }, {table},
                 {{5, 6, 1, 2, 5, 6, 3, 4}, {1, 1, 0, 0, 2, 2}});
  expect_sound([&](X w) { return nn::embedding(indices, w); }, {table});
  // Added up in bf16, the count would stop at 256.
  const IntTensor same_row = IntTensor::zeros({1024}, on());
  expect_results([&](X w) { return nn::embedding(same_row, w).sum(); }, {Tensor::ones({1, 1}, on(DType::bf16))},
                 {{1024}, {1024}});
}

BACKEND_TEST(Embedding, StartsNormalAndRefusesWhatDoesNotFit) {
  nn::Embedding layer{300, 100, {.padding_idx = -1}};
  layer.to(device);
  EXPECT_EQ(layer.state_dict().names(), Names{"weight"});
  expect_moments(layer.weight, 0, 1);
  expect_same(layer(ints({299})), Tensor::zeros({1, 100}));
  expect_error([&] { layer(ints({300})).sum().item(); }, {"embedding", "300"});
  expect_error([&] { layer(ints({-1})).sum().item(); }, {"embedding", "-1"});
  expect_error([&] { nn::embedding(ints({0}), floats({1, 2})); }, {"embedding", "[2]"});
  expect_error([] { nn::Embedding{3, 2, {.padding_idx = 3}}; }, {"Embedding", "padding_idx is 3"});
  expect_error([] { nn::Embedding{3, -2}; }, {"Embedding", "[3, -2]"});
}

BACKEND_TEST(Flatten, KeepsTheBatchAxisByDefault) {
  const Tensor x = Tensor::randn({2, 3, 4, 5}, on());
  expect_same(nn::Flatten{}(x), x.reshape({2, 60}), exactly);
  expect_same(nn::Flatten{0, -2}(x), x.reshape({24, 5}), exactly);
}

BACKEND_TEST(Unflatten, SplitsOneAxis) {
  const Tensor x = Tensor::randn({2, 12, 5}, on());
  expect_same(nn::Sequential{nn::Unflatten{1, {3, 4}}}(x), x.reshape({2, 3, 4, 5}), exactly);
  expect_same(nn::Unflatten{-2, {2, -1, 2}}(x), x.reshape({2, 2, 3, 2, 5}), exactly);
  expect_error([&] { nn::Unflatten{3, {5}}(x); }, {"Unflatten", "3"});

  const Tensor empty = x.narrow(0, 0, 0);
  EXPECT_EQ((nn::Unflatten{1, {3, -1}}(empty).shape()), (Shape{0, 3, 4, 5}));
  for (const Shape& sizes : {Shape{5, 2}, Shape{5, -1}, Shape{-1, -1}, Shape{-3, -4}, Shape{0, -1}})
    expect_error([&] { nn::Unflatten{1, sizes}(empty); }, {"Unflatten", "axis 1 of [0, 12, 5]"});
}

AUTODIFF_TEST(Upsample, PicksTheNearestCell) {
  const Tensor x = floats({1, 2, 3, 4, 5, 6}, {1, 1, 2, 3});
  expect_same(nn::Upsample{{.scale_factor = {1, 2}}}(x), x.repeat_interleave(2, 3), exactly);
  expect_results([](X a) { return nn::interpolate(a, {.size = {1, 5}}); }, {x}, {{1, 1, 2, 2, 3}, {2, 2, 1, 0, 0, 0}});
  // The factor itself spaces the cells, not the ratio of the sizes that it leads to.
  expect_values(nn::interpolate(x[0], {.scale_factor = 1.6}), {1, 1, 2, 2, 4, 4, 5, 5});
  expect_values(nn::interpolate(x[0], {.size = 4}), {1, 1, 2, 3, 4, 4, 5, 6});
  expect_sound([](X a) { return nn::interpolate(a, {.scale_factor = 2.5}); }, {x});
}

AUTODIFF_TEST(Upsample, InterpolatesLinearly) {
  const Tensor line = floats({0, 12}, {1, 1, 2});
  expect_values(nn::interpolate(line, {.scale_factor = 2, .mode = Mode::linear}), {0, 3, 9, 12});
  expect_values(nn::interpolate(line, {.size = 4, .mode = Mode::linear, .align_corners = true}), {0, 4, 8, 12});
  expect_values(nn::interpolate(line, {.size = 1, .mode = Mode::linear}), {6});
  expect_values(nn::interpolate(line, {.size = 1, .mode = Mode::linear, .align_corners = true}), {0});
  expect_values(nn::interpolate(floats({-3e38, 3e38}, {1, 1, 2}), {.size = 1, .mode = Mode::linear}), {0});
  const Tensor plane = floats({0, 4, 12, 16}, {1, 1, 2, 2});
  expect_same(nn::interpolate(plane, {.size = {3, 4}, .mode = Mode::bilinear}),
              floats({0, 1, 3, 4, 6, 7, 9, 10, 12, 13, 15, 16}, {1, 1, 3, 4}));
  expect_sound([](X a) { return nn::interpolate(a, {.size = {3, 2, 2}, .mode = Mode::trilinear}); },
               {Tensor::randn({1, 2, 2, 3, 1}, on())});
}

BACKEND_TEST(Upsample, RefusesWhatDoesNotFit) {
  const Tensor x = Tensor::zeros({1, 1, 2, 3}, on());
  expect_error([] { nn::Upsample{{.mode = Mode::linear}}; }, {"Upsample", "either"});
  expect_error([&] { nn::interpolate(x, {.size = 2, .scale_factor = 2}); }, {"interpolate", "either"});
  expect_error([&] { nn::interpolate(x, {.size = {2, 0}}); }, {"size is 0"});
  expect_error([&] { nn::interpolate(x, {.size = {2, 2, 2}}); }, {"3 sizes", "2 spatial axes"});
  expect_error([&] { nn::interpolate(x, {.scale_factor = 0.4}); }, {"scale_factor 0.4", "axis 2"});
  expect_error([&] { nn::interpolate(x, {.scale_factor = inf}); }, {"scale_factor"});
  expect_error([&] { nn::interpolate(x, {.size = 4, .mode = Mode::linear}); }, {"2 spatial axes", "bilinear"});
  expect_error([&] { nn::interpolate(x, {.size = 4, .align_corners = true}); }, {"align_corners"});
  expect_error([&] { nn::interpolate(x[0][0], {.size = 4}); }, {"interpolate", "[2, 3]"});
}

BACKEND_TEST(SinusoidalPositions, AddSinesAndCosinesAccurately) {
  using std::cos;
  using std::sin;
  const Tensor ones = Tensor::ones({2, 4}, on());
  expect_values(nn::SinusoidalPositions{}(ones)-1, {0, 1, 0, 1, sin(1.0), cos(1.0), sin(0.01), cos(0.01)});
  const nn::SinusoidalPositions halves{{.base = 9, .interleaved = false}};
  expect_values(halves(ones[0], ints({1'000'000}, Shape{})) - 1, {sin(1e6), sin(1e6 / 3), cos(1e6), cos(1e6 / 3)});
}

AUTODIFF_TEST(RotaryPositions, RotatePairsSoThatOnlyDistancesShow) {
  const double c = std::cos(1.0);
  const double s = std::sin(1.0);
  const Tensor x = floats({1, 2, 0, 0, 1, 2, 0, 0}, {2, 4});
  expect_values(nn::RotaryPositions{}(x), {1, 2, 0, 0, c - 2 * s, s + 2 * c, 0, 0});
  expect_values(nn::RotaryPositions{{.base = 1, .interleaved = false}}(x), {1, 2, 0, 0, c, 2 * c, s, 2 * s});

  const Tensor q = Tensor::randn({2, 3, 6}, on());
  const Tensor k = Tensor::randn({2, 3, 6}, on());
  const IntTensor later = ints({7, 100'000}, {2, 1}) + IntTensor::arange(3, on());
  expect_same(matmul(nn::rotary_positions(q, later), nn::rotary_positions(k, later).transpose()),
              matmul(nn::rotary_positions(q), nn::rotary_positions(k).transpose()), {1e-5, 1e-5});
  expect_sound([&](X a) { return nn::rotary_positions(a, later); }, {q});
  expect_sound([](X a) { return nn::sinusoidal_positions(a); }, {q});
}

BACKEND_TEST(Positions, RefuseWhatDoesNotFit) {
  const Tensor x = Tensor::zeros({3, 4}, on());
  expect_error([&] { nn::rotary_positions(x.transpose()); }, {"rotary_positions", "[4, 3]", "even"});
  expect_error([&] { nn::rotary_positions(x, ints({0, 1})); }, {"positions [2]", "[3]"});
  expect_error([&] { nn::sinusoidal_positions(x[0]); }, {"sinusoidal_positions", "[4]"});
  expect_error([&] { nn::sinusoidal_positions(x, {.base = 0}); }, {"base is 0"});
}

AUTODIFF_TEST(Sequential, CallsAndNamesItsLayersInOrder) {
  const auto twice = [](const auto& x) { return 2 * relu(x); };
  nn::Sequential model{nn::Linear{3, 4}, twice, nn::Sequential{silu, nn::Linear{4, 2, {.bias = false}}},
                       nn::Dropout{1}};
  model.append([one = std::make_unique<int>(1)](X x) { return x + *one; });
  model.to(device);
  EXPECT_EQ(model.size(), 5);
  EXPECT_EQ(model.state_dict().names(), (Names{"0.weight", "0.bias", "2.1.weight"}));

  const Tensor x = Tensor::randn({5, 3}, on());
  expect_same(model(x), Tensor::ones({5, 2}));
  model.eval();
  const nn::Sequential moved = std::move(model);
  const auto& head = moved.at<nn::Sequential>(2).at<nn::Linear>(-1);
  expect_same(moved(x), head(silu(twice(moved.at<nn::Linear>(0)(x)))) + 1, exactly);
  EXPECT_EQ(moved(x).sum().backward().size(), 3U);
  expect_same(nn::Sequential{}(x), x, exactly);

  expect_error([&] { moved.at(5); }, {"Sequential", "no layer 5"});
  expect_error([&] { moved.at(1); }, {"layer 1", "function"});
  expect_error([&] { moved.at<nn::Dropout>(0); }, {"layer 0", "another type"});
  expect_error([&] { moved(ints({0})); }, {"layer 0", "got an IntTensor"});
}

BACKEND_TEST(Sequential, MayStartFromInts) {
  struct Tagger : nn::Module {
    nn::Sequential net{nn::Sequential{nn::Embedding{5, 3}, nn::Flatten{}}, nn::Linear{6, 1}};
    KINDLING_FIELDS(net)
  } tagger;
  tagger.to(device);
  EXPECT_EQ(tagger.state_dict().names(), (Names{"net.0.0.weight", "net.1.weight", "net.1.bias"}));
  const IntTensor words = ints({4, 0}, {1, 2});
  const Tensor table = tagger.state_dict().get("net.0.0.weight");
  expect_same(tagger.net(words), tagger.net.at<nn::Linear>(1)(table[words].flatten(1)), exactly);
  expect_values(nn::Sequential{[](const IntTensor& i) { return i.to_float() - 1; }, nn::ReLU{}}(words), {3, 0});
  expect_error([&] { tagger.net(table); }, {"layer 0", "got a Tensor"});
  expect_error([&] { nn::Sequential{}(words); }, {"Sequential", "no layer"});
}

BACKEND_TEST(Init, KaimingAndXavierScaleByTheFans) {
  const Parameter w = Tensor::zeros({100, 50, 2, 3}, on());
  const auto expect_uniform = [&](double deviation) {
    expect_moments(w, 0, deviation);
    expect_values(abs(w).max(), {std::sqrt(3) * deviation}, {1e-3, 0});
  };
  const auto expect_normal = [&](double deviation) {
    expect_moments(w, 0, deviation);
    EXPECT_GT(abs(w).max().item(), 3 * deviation);
  };
  init::kaiming_uniform_(w);
  expect_uniform(std::sqrt(2.0 / 300));
  init::kaiming_uniform_(w, {.a = 2, .mode = init::FanMode::fan_out});
  expect_uniform(std::sqrt(0.4 / 600));
  init::kaiming_normal_(w, {.nonlinearity = init::Nonlinearity::tanh});
  expect_normal(5.0 / 3 / std::sqrt(300));
  init::xavier_uniform_(w);
  expect_uniform(std::sqrt(2.0 / 900));
  init::xavier_normal_(w, 3);
  expect_normal(3 * std::sqrt(2.0 / 900));
  expect_error([&] { init::xavier_normal_(Parameter(floats({1, 2}))); }, {"xavier_normal_", "[2]"});
}

BACKEND_TEST(Init, OrthogonalMakesRowsOrColumnsOrthonormal) {
  for (const Shape& shape : {Shape{1, 1}, {37, 37}, {5, 3, 4}, {12, 5}, {0, 3}}) {
    const Parameter w = Tensor::zeros(shape, on(DType::f64));
    init::orthogonal_(w, 2);
    const Tensor rows = shape[0] > w.flatten(1).size(1) ? w.flatten(1).transpose() : w.flatten(1);
    expect_same(matmul(rows, rows.transpose()), 4 * Tensor::eye(rows.size(0), on(DType::f64)), {0, 1e-14});
  }
}

BACKEND_TEST(Init, TruncNormalInvertsTheDistributionFunction) {
  const Parameter w = Tensor::zeros({30'000}, on(DType::f64));
  init::trunc_normal_(w);
  expect_moments(w, 0, 0.87963);
  init::trunc_normal_(w, {.std = 0.02});
  expect_moments(w, 0, 0.02);
  for (const auto& [a, b] : {std::pair{0.0, 2.0}, {-inf, inf}, {9.0, 13.0}, {-inf, -5.0}}) {
    init::trunc_normal_(w, {.mean = 1, .std = 2, .a = a, .b = b}, Generator(7));
    const auto cdf = [](double x) { return std::erf((x - 1) / std::sqrt(8)); };
    expect_same((erf((w - 1) / std::sqrt(8)) - cdf(a)) / (cdf(b) - cdf(a)), rand_like(w, {}, Generator(7)), {0, 1e-8});
  }
  expect_error([&] { init::trunc_normal_(w, {.a = 2, .b = 1}); }, {"trunc_normal_", "[2, 1]"});
  expect_error([&] { init::trunc_normal_(w, {.mean = 9}); }, {"trunc_normal_", "six deviations"});
}

BACKEND_TEST(Init, KeepsTheDtypeAndDrawsFromTheGivenGenerator) {
  const Parameter narrow = Tensor::zeros({3, 4}, on(DType::bf16));
  const Parameter wide = Tensor::zeros({3, 4});
  const Generator::Position before = default_generator().position();
  for (const auto fill : {init::xavier_uniform_, init::xavier_normal_, init::orthogonal_}) {
    fill(narrow, 1, Generator(3));
    fill(wide, 1, Generator(3));
    expect_same(narrow, wide.cast(DType::bf16), {0x1p-7, 0});
    EXPECT_EQ(narrow.device(), device);
  }
  EXPECT_EQ(default_generator().position(), before);
}

}  // namespace kindling::test
