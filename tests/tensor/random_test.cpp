// Random numbers. The seeds are fixed, and each statistic may be five standard deviations from its mean.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kindling/threads.hpp"
#include "support/backends.hpp"
#include "tensor/both_ways.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

using Block = std::array<std::uint32_t, 4>;

constexpr int samples = 40'000;

/// Checks how often each number from 0 on was drawn.
void expect_frequencies(const IntTensor& drawn, const std::vector<double>& probabilities, Here here = {}) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  std::vector<double> counts(probabilities.size());
  for (const std::int64_t value : drawn.to_vector()) {
    ASSERT_TRUE(value >= 0 && value < std::ssize(counts)) << value;
    ++counts[value];
  }
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double expected = probabilities[i] * static_cast<double>(drawn.numel());
    EXPECT_NEAR(counts[i], expected, 5 * std::sqrt(expected * (1 - probabilities[i]))) << "draws of " << i;
  }
}

void expect_uniform(const IntTensor& drawn, int values, Here here = {}) {
  expect_frequencies(drawn, std::vector(values, 1.0 / values), here);
}

/// One draw of each sort. The normals, which agree only to rounding between devices, come last.
Results every_draw(Device device, std::int64_t count) {
  Results drawn;
  for (const DType dtype : all_dtypes()) {
    drawn.push_back(detail::rand({count}, kind_of(dtype), {dtype, device}, default_generator()));
  }
  const TensorOptions here{.device = device};
  const Tensor weights = Tensor::arange(1, 7, here);
  drawn.insert(
      drawn.end(),
      {IntTensor::randint(-5, 1'000'000'000'000, {count}, here).raw(), BoolTensor::bernoulli({count}, 0.3, here).raw(),
       bernoulli(weights / 8).raw(), randperm(count, here).raw(), multinomial(weights, 9, true).raw(),
       multinomial(weights, 4).raw(), Tensor::randn({count}, here).raw(), Tensor::randn({count}, {f64, device}).raw()});
  return drawn;
}

void expect_same_draws(const Results& actual, const Results& expected, const Accuracy& for_normals) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool is_normal = i + 2 >= actual.size();
    EXPECT_EQ(mismatch(download(actual[i]), download(expected[i]), is_normal ? for_normals : exact), "")
        << "draw " << i;
  }
}

/// A radius of up to 6 times a cosine, whose angle is good to an ulp of 2π.
constexpr Accuracy to_rounding{.ulps = 8, .scale = 6};

}  // namespace

TEST(Random, TheReferenceGivesPhiloxsKnownAnswers) {  // those of Random123, by D. E. Shaw Research
  EXPECT_EQ(philox({0, 0, 0, 0}, {0, 0}), (Block{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}), (Block{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD}));
  EXPECT_EQ(philox({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, {0xA4093822, 0x299F31D0}),
            (Block{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1}));
}

BACKEND_TEST(Random, TheStreamIsPhilox) {
  for (const Generator::Position start : {Generator::Position{}, {0x299F31D0'A4093822, 0xFFFFFFF0}}) {
    Generator generator;
    generator.set_position(start);
    const auto words = IntTensor::rand({100}, on(u64), generator).to_vector<std::uint64_t>();
    const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::uint64_t counter = start.counter + i;
      const Block block = philox({low(counter), low(counter >> 32), 0, 0}, {low(start.seed), low(start.seed >> 32)});
      ASSERT_EQ(words[i], block[0] + (std::uint64_t{block[1]} << 32)) << i;
    }
    EXPECT_EQ(generator.position(), (Generator::Position{start.seed, start.counter + 100}));
  }
}

BACKEND_TEST(Random, OneSeedGivesOneStreamOnEveryDeviceAndThreadCount) {
  const int threads = get_num_threads();
  const std::int64_t count = device.is_autodiff() ? 101 : 70'001;
  set_num_threads(1);
  const Results expected = every_draw(Device::cpu(), count);
  const Generator::Position end = default_generator().position();
  set_num_threads(3);
  manual_seed(0);
  expect_same_draws(every_draw(device, count), expected, device.is_cpu() ? exact : to_rounding);
  EXPECT_EQ(default_generator().position(), end);
  set_num_threads(threads);
}

BACKEND_TEST(Random, ReplaysDrawWhatEagerCallsWould) {
  const auto draw = compile_erased([](const Results& anchor) { return every_draw(anchor[0].device(), 1061); });
  for (int call = 0; call < 4; ++call) {
    const Generator::Position start = default_generator().position();
    const Results expected = every_draw(device, 1061);
    const Generator::Position end = default_generator().position();
    default_generator().set_position(start);
    expect_same_draws(draw({floats({0}).raw()}), expected, to_rounding);
    EXPECT_EQ(default_generator().position(), end);
  }
}

BACKEND_TEST(Random, GeneratorsAreIndependentAndCopiesShare) {
  const auto draw = [&](const Generator& from) { return IntTensor::rand({3}, on(), from).to_vector(); };
  const Generator own(7);
  const Generator copy = own;  // NOLINT(performance-unnecessary-copy-initialization): the copy is what is tested
  const auto first = draw(own);
  const auto second = draw(copy);
  EXPECT_EQ(default_generator().position(), Generator::Position());
  EXPECT_NE(first, second);
  EXPECT_NE(first, draw(Generator(8)));
  manual_seed(7);
  EXPECT_EQ(draw(default_generator()), first);
  EXPECT_EQ(draw(default_generator()), second);
}

BACKEND_TEST(Random, FloatsAreUniformAndBelowOne) {
  for (const DType dtype : dtypes_of(Kind::floating)) {
    const Tensor x = Tensor::rand({samples}, on(dtype));
    EXPECT_EQ(x.dtype(), dtype);
    expect_uniform(floor(x * 16).to_int(), 16);
    const IntTensor pairs = (x * 4).to_int().reshape({-1, 2});
    expect_uniform(pairs.index({Slice{}, 0}) * 4 + pairs.index({Slice{}, 1}), 16);
  }
  const Tensor fine = Tensor::rand({samples}, on(f64)) * 0x1p48;
  expect_uniform(((fine - floor(fine)) * 4).to_int(), 4);
}

BACKEND_TEST(Random, NormalsHaveTheirShapeAndTheirTails) {
  const std::vector<double> edges = {-3, -2, -1, -0.25, 0, 0.25, 1, 2, 3};
  std::vector<double> shares;
  double below = 0;
  for (const double edge : edges) {
    const double cumulative = std::erfc(-edge / std::sqrt(2)) / 2;
    shares.push_back(cumulative - std::exchange(below, cumulative));
  }
  shares.push_back(1 - below);
  for (const DType dtype : dtypes_of(Kind::floating)) {
    const Tensor x = Tensor::randn({samples}, on(dtype));
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_TRUE(isfinite(x).all().item());
    expect_frequencies(searchsorted(floats(edges, {edges.size()}, dtype), x), shares);
    const IntTensor signs = (x > 0).to_int().reshape({-1, 2});
    expect_uniform(signs.index({Slice{}, 0}) * 2 + signs.index({Slice{}, 1}), 4);
  }
}

BACKEND_TEST(Random, IntsCoverTheirRangeWithoutBias) {
  for (const DType dtype : dtypes_of(Kind::integer)) {
    const IntTensor x = IntTensor::rand({samples / 4}, on(dtype));
    EXPECT_EQ(x.dtype(), dtype);
    expect_uniform(x & 7, 8);
    expect_uniform((x >> (width_of(dtype) - 3)) & 7, 8);
    expect_uniform(IntTensor::randint(120, 127, {samples / 4}, on(dtype)) - 120, 7);
  }
  expect_uniform(IntTensor::randint(-3, 2, {samples}, on(i8)) + 3, 5);
  expect_uniform(IntTensor::randint(6, {samples}, on()), 6);
  expect_uniform(randint_like(IntTensor::empty({samples}, on(u8)), 3), 3);
  expect_uniform(IntTensor::randint(0, 256, {samples}, on(u8)) >> 4, 16);
  expect_uniform(Tensor::randint(-1, 2, {samples}, on()).to_int() + 1, 3);
  // Taking a word modulo these ranges would make their first third twice as likely.
  expect_uniform(IntTensor::randint(0, 3U << 30, {samples}, on(u32)) >> 30, 3);
  expect_uniform(IntTensor::randint(0, 3ULL << 62, {samples}, on(u64)) >> 62, 3);
  // And scaling a word by them would favour every third number.
  expect_uniform(IntTensor::randint(0, 3U << 30, {samples}, on(u32)) % 3, 3);
}

BACKEND_TEST(Random, BoolsFollowTheirProbability) {
  const BoolTensor model = BoolTensor::empty({samples}, on());
  expect_uniform(rand_like(model).to_int(), 2);
  expect_uniform(bitcast<std::uint8_t>(randint_like(model, 0, 2)), 2);
  expect_frequencies(bitcast<std::uint8_t>(bernoulli_like(model, 0.1)), {0.9, 0.1});
  EXPECT_FALSE(bernoulli_like(model, 0).any().item());
  EXPECT_TRUE(bernoulli_like(model, 1).all().item());
  // A probability finer than bf16's steps is kept, whatever the dtype of the result.
  expect_frequencies(Tensor::bernoulli({samples}, 0.001, on(bf16)).to_int(), {0.999, 0.001});
  expect_frequencies(IntTensor::bernoulli({samples}, 0.7, on(u8)), {0.3, 0.7});
  const IntTensor drawn = bernoulli(floats({0, 0x1p-12, 0.75, 1}, {4, 1}, bf16).expand({4, samples})).to_int();
  expect_frequencies(drawn[0], {1, 0});
  expect_frequencies(drawn[1], {1 - 0x1p-12, 0x1p-12});
  expect_frequencies(drawn[2], {0.25, 0.75});
  expect_frequencies(drawn[3], {0, 1});
}

BACKEND_TEST(Random, LikeFormsFollowTheirModel) {
  for (const Shape& shape : {Shape{2, 3}, Shape{}, Shape{0, 3}}) {
    const Tensor model = Tensor::zeros(shape, on(f16));
    for (const Tensor& x :
         {rand_like(model), randn_like(model), randint_like(model, 0, 5), bernoulli_like(model, 0.5)}) {
      expect_same(zeros_like(x), model);
      EXPECT_EQ(x.device(), device);
    }
    EXPECT_EQ(rand_like(model, {.dtype = f64}).dtype(), f64);
    EXPECT_EQ(rand_like(model, {.device = Device::cpu()}).device(), Device::cpu());
  }
}

BACKEND_TEST(Random, RandpermShufflesFairly) {
  for (const std::int64_t count : {0, 1, 100, 5000}) {
    expect_same(randperm(count, on(i32)).sort().values, IntTensor::arange(count, on(i32)));
  }
  std::vector<IntTensor> orders(300);
  for (IntTensor& order : orders) order = randperm(3, on());
  const IntTensor all = stack(orders);
  const IntTensor second_is_larger = (all.index({Slice{}, 1}) > all.index({Slice{}, 2})).to_int();
  expect_uniform(all.index({Slice{}, 0}) * 2 + second_is_larger, 6);
}

BACKEND_TEST(Random, MultinomialFollowsItsWeights) {
  for (const DType dtype : dtypes_of(Kind::floating)) {
    const IntTensor rows = multinomial(floats({0, 1, 3, 0, 2, 0, 0, 2}, {2, 4}, dtype), samples / 4, true);
    expect_frequencies(rows[0], {0, 0.25, 0.75, 0});
    expect_frequencies(rows[1], {0.5, 0, 0, 0.5});
  }
  const IntTensor pairs = multinomial(floats({1, 0, 1, 2}).expand({samples / 4, 4}), 2).transpose();
  EXPECT_TRUE((pairs[0] != pairs[1]).all().item());
  expect_frequencies(pairs[0], {0.25, 0, 0.25, 0.5});
  expect_frequencies(pairs[1], {1.0 / 3, 0, 1.0 / 3, 1.0 / 3});
  expect_same(multinomial(floats({0, 1e-30, 0}), 1), ints({1}));
}

}  // namespace kindling::test
