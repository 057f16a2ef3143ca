#include "kindling/data/split.hpp"

#include "data/tables.hpp"
#include "kindling/data/loader.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"

namespace kindling::test {
namespace {

template <class Length, std::size_t N>
std::vector<std::int64_t> sizes_of_parts(std::int64_t count, const Length (&lengths)[N]) {
  std::vector<std::int64_t> sizes;
  for (const auto& [part] : data::random_split(std::tuple{IntTensor::arange(count)}, lengths)) {
    sizes.push_back(part.numel());
  }
  return sizes;
}

BACKEND_TEST(Split, DealsEachSampleOnceAndKeepsTensorsTogether) {
  const IntTensor ids = IntTensor::arange(20, on());
  const auto [train, test] = data::random_split(std::tuple{ids, ids.to_float().unsqueeze(1) * 2}, {0.75, 0.25});
  const auto& [test_ids, doubled] = test;
  EXPECT_EQ(test_ids.numel(), 5);
  EXPECT_EQ(doubled.device(), device);
  expect_same(doubled, test_ids.to_float().unsqueeze(1) * 2);
  const IntTensor dealt = cat({std::get<0>(train), test_ids});
  EXPECT_NE(dealt.to_vector(), ids.to_vector());
  expect_same(dealt.sort().values, ids);
}

TEST(Split, DependsOnTheGeneratorAlone) {
  const auto first_part = [](std::uint64_t seed) {
    return std::get<0>(data::random_split(std::tuple{IntTensor::arange(20)}, {10, 10}, Generator(seed))[0]).to_vector();
  };
  EXPECT_EQ(first_part(1), first_part(1));
  EXPECT_NE(first_part(1), first_part(2));
}

TEST(Split, TakesFractionsOrCounts) {
  using Sizes = std::vector<std::int64_t>;
  EXPECT_EQ(sizes_of_parts(11, {0.3, 0.3, 0.4}), (Sizes{4, 3, 4}));
  EXPECT_EQ(sizes_of_parts(3, {0.0, 0.5, 0.5}), (Sizes{0, 2, 1}));
  EXPECT_EQ(sizes_of_parts(10, {0.9F, 0.1F}), (Sizes{9, 1}));
  EXPECT_EQ(sizes_of_parts(0, {0.5, 0.5}), (Sizes{0, 0}));
  EXPECT_EQ(sizes_of_parts(5, {1, 4}), (Sizes{1, 4}));
  expect_error([] { sizes_of_parts(5, {0.5, 0.25}); }, {"random_split", "add up to 0.75"});
  expect_error([] { sizes_of_parts(5, {3, 3}); }, {"counts of the 5 samples"});
  expect_error([] { sizes_of_parts(5, {1.5, -0.5}); }, {"-0.5"});
  expect_error([] { data::random_split(std::tuple{Tensor::zeros({2}), Tensor::zeros({3})}, {1, 1}); }, {"[2]", "[3]"});
}

TEST(Split, CutsATableInOrder) {
  const auto [past, future] = data::ordered_split(data::parse_csv("n,t\n1,a\n2,b\n3,a\n4,b\n"), {0.75, 0.25});
  EXPECT_EQ(describe(past), "n(1 2 3) t[a|b|a]");
  expect_values(future["t"].to_int(), {1});
}

TEST(Split, CutsADatasetIntoDatasets) {
  std::vector<std::tuple<IntTensor>> samples;
  for (int i = 0; i < 6; ++i) samples.emplace_back(IntTensor::full({}, i));
  const auto [train, test] = data::random_split(samples, {4, 2});
  EXPECT_EQ(train.size(), 4);
  data::Loader loader(test, {.batch_size = 2});
  expect_values(std::get<0>(*loader.begin()), test.positions());
}

}  // namespace
}  // namespace kindling::test
