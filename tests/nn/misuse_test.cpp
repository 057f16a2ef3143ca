// Slips that would otherwise compile and mean something else. Each stands beside the spelling that was meant, so that a
// typing mistake here cannot pass for a refusal.

#include <limits>

#include "kindling/kindling.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

/// Whether an expression compiles, in which `x` is a `Subject` and `t` a tensor.
#define COMPILES(Subject, ...)                                                   \
  std::is_invocable_v<decltype([]<class T, class U>(T& x, const U& t)            \
                                 requires requires { __VA_ARGS__; }              \
                               { static_cast<void>(x), static_cast<void>(t); }), \
                               Subject&, Tensor>

// A tensor is no cell.
static_assert(COMPILES(nn::Linear, x.bias->assign(t)) && !COMPILES(nn::Linear, x.bias = t));
static_assert(COMPILES(nn::Linear, x.bias = std::nullopt, x.bias = Parameter(t)) &&
              !COMPILES(nn::Linear, x.bias = t * 2));
static_assert(COMPILES(nn::Linear, x.bias = {}, x.bias = std::optional<Parameter>(t), x.bias = x.weight));
static_assert(COMPILES(nn::LayerNorm, x.weight->assign(t)) && !COMPILES(nn::LayerNorm, x.weight = t));
static_assert(COMPILES(nn::BatchNorm2d, x.running_mean->assign(t)) && !COMPILES(nn::BatchNorm2d, x.running_mean = t));
static_assert(COMPILES(nn::GRUCell, x.bias_hh->assign(t)) && !COMPILES(nn::GRUCell, x.bias_hh = t));
static_assert(COMPILES(Parameter, x.tie(x)) && !COMPILES(Parameter, x.tie(x.transpose())));
static_assert(COMPILES(Parameter, nn::init::orthogonal_(x)) && !COMPILES(Parameter, nn::init::orthogonal_(x[0])));

// Assigning to a view, or to what was read from a cell, would change nothing.
static_assert(COMPILES(Tensor, x = x[0], x += t) && !COMPILES(Tensor, x[0] = t) && !COMPILES(Tensor, x[0] += t));
static_assert(!COMPILES(Tensor, x.narrow(0, 0, 1) = t) && !COMPILES(Parameter, x.detach() = t));
static_assert(COMPILES(State<Tensor>, x.assign(t)) && !COMPILES(State<Tensor>, x.value() = t));
static_assert(COMPILES(IntTensor, x = x[0]) && !COMPILES(IntTensor, x.flatten() = x));
static_assert(COMPILES(BoolTensor, x = x[0]) && !COMPILES(BoolTensor, x.flatten() = x));

// Numbers in braces are not options.
static_assert(COMPILES(nn::Conv2d, T(1, 1, 3, {.stride = {2, 2}}), T(1, 1, 3, {.stride = 2, .padding = 1})));
static_assert(!COMPILES(nn::Conv2d, T(1, 1, 3, {2, 2})) && !COMPILES(nn::ConvTranspose2d, T(1, 1, 3, {2, 2})));
static_assert(COMPILES(nn::MaxPool2d, T({3, 3}, {.stride = 1})) && !COMPILES(nn::MaxPool2d, T({3, 3}, {1, 1})));
static_assert(COMPILES(Tensor, nn::conv2d(x, t, t, {})) && !COMPILES(Tensor, nn::conv2d(x, t, t, {2, 2})));
static_assert(COMPILES(Tensor, nn::avg_pool2d(x, 3, {})) && !COMPILES(Tensor, nn::avg_pool2d(x, 3, {1, 1})));

// Nor are they a list of positions.
static_assert(COMPILES(Tensor, x.index({0, 1})) && COMPILES(Tensor, x.index({Slice{0, 1}})));
static_assert(!COMPILES(Tensor, x.index({{0, 1}})) && !COMPILES(Tensor, index(x, {{0, 1}})));
static_assert(COMPILES(Tensor, index_put(x, {0, 1}, t)) && !COMPILES(Tensor, index_put(x, {{0, 1}}, t)));

// Axes, sizes and switches do not stand in for one another.
static_assert(COMPILES(Tensor, x.mean({2, 3}), x.mean(2, true)) && !COMPILES(Tensor, x.mean(2, 3)));
static_assert(COMPILES(Tensor, sum(x, 2, true)) && !COMPILES(Tensor, sum(x, 2, 3)));
static_assert(COMPILES(Tensor, x.norm(2, {1}), norm(x, 1)) && !COMPILES(Tensor, x.norm({1})) &&
              !COMPILES(Tensor, norm(x, {1})));
static_assert(COMPILES(Tensor, softmax(x, 0)) && !COMPILES(Tensor, softmax(x, 0.5)));
static_assert(COMPILES(Tensor, x.split(2), x.split({1, 2})) && !COMPILES(Tensor, x.split(0.8)));
static_assert(COMPILES(data::CsvOptions, T{.header = false}) && !COMPILES(data::CsvOptions, T{.header = 0}));
static_assert(COMPILES(Tensor, T::from({1, 2}, {2, 1}), T::from({})) && !COMPILES(Tensor, T::from({{1}, {2.5}})));

// What a temporary gives out outlives it.
static_assert(std::is_same_v<decltype(Tensor().shape()), Shape> &&
              std::is_same_v<decltype(Gradients().at({})), Tensor>);

}  // namespace

TEST(Misuse, OneInputInBracesIsAListToJacobian) {
  const Tensor x = Tensor::from({1, 2});
  expect_same(jacobian([](const Tensor& y) { return y * y; }, {x})[0], Tensor::from({2, 0, 0, 4}, {2, 2}));
}

TEST(Misuse, SettingsAreCheckedAlikeAndAtOnce) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Parameter w = Tensor::zeros({1});
  expect_error([&] { optim::Adam({w}, {.eps = infinity}); }, {"Adam", "eps is inf"});
  expect_error([&] { optim::SGD({w}, {.momentum = infinity}); }, {"SGD", "momentum is inf"});
  expect_error([] { nn::LayerNorm(2, {.eps = -1}); }, {"LayerNorm", "eps is -1"});
  expect_error([] { nn::RMSNorm(2, {.eps = -1}); }, {"RMSNorm", "eps is -1"});
  expect_error([] { nn::GroupNorm(1, 2, {.eps = -1}); }, {"GroupNorm", "eps is -1"});
}

TEST(Misuse, NoOptionIsIgnored) {
  const Tensor x = Tensor::ones({1, 1, 2});
  expect_error([&] { nn::gru(x, {}, nn::GRU(2, 2).weights(), {.nonlinearity = nn::Nonlinearity::relu}); },
               {"gru", "nonlinearity"});
  expect_error([&] { nn::conv1d(x, x, Tensor::ones({1}), {.bias = false}); }, {"conv1d", ".bias = false"});
}

TEST(Misuse, ASubsetHasOnlyItsOwnSamples) {
  struct Numbers {
    static int size() { return 9; }
    std::tuple<IntTensor> operator[](std::int64_t i) const { return IntTensor::full({}, i); }
  };
  const data::Subset subset(std::make_shared<const Numbers>(), {7, 3});
  EXPECT_EQ(std::get<0>(subset[1]).item(), 3);
  expect_error([&] { subset[2]; }, {"Subset", "no sample 2 among 2"});
}

TEST(Misuse, EmptyAxesAndOddWeightsAreNamed) {
  const Tensor none = Tensor::zeros({2, 0});
  const Tensor x = Tensor::ones({1, 1, 2});
  expect_error([&] { nn::cross_entropy(none, IntTensor::zeros({2})); }, {"cross_entropy", "[2, 0]"});
  expect_error([&] { nn::triplet_margin_loss(none, none, none); }, {"triplet_margin_loss", "at least one feature"});
  expect_error([&] { nn::max_pool2d(x, 1 << 16); }, {"max_pool2d", "a kernel may have up to"});
  expect_error([&] { nn::rnn_cell(x[0], {}, {.weight_ih = x[0], .weight_hh = x}); }, {"weight_hh", "[1, 1, 2]"});
  expect_error([&] { std::ignore = gradcheck([](const Tensor& y) { return y; }, {x.cast(DType::f64)}, {.eps = 0}); },
               {"eps"});
}

}  // namespace kindling::test
