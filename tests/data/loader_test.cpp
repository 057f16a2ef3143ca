#include "kindling/data/loader.hpp"

#include <algorithm>
#include <map>

#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

using Samples = std::vector<std::int64_t>;
using Batches = std::vector<Samples>;
using Counting = data::Loader<IntTensor>;

static_assert(std::input_iterator<Counting::Iterator>);

Counting counting(std::int64_t count, const data::LoaderOptions& options) {
  return Counting(std::tuple{IntTensor::arange(count)}, options);
}

Batches epoch_of(Counting& loader) {
  Batches batches;
  for (const auto& [samples] : loader) batches.push_back(samples.to_vector());
  return batches;
}

TEST(Loader, TakesOneTensorWithoutATuple) {
  data::Loader loader(IntTensor::arange(3), {.batch_size = 2});
  EXPECT_EQ(epoch_of(loader), (Batches{{0, 1}, {2}}));
}

BACKEND_TEST(Loader, KeepsOrDropsAShortLastBatch) {
  Counting keeping = counting(5, {.batch_size = 2, .device = device});
  Counting dropping = counting(5, {.batch_size = 2, .drop_last = true, .device = device});
  EXPECT_EQ(keeping.size(), 3);
  EXPECT_EQ(dropping.size(), 2);
  for (int epoch = 0; epoch < 2; ++epoch) {
    EXPECT_EQ(epoch_of(keeping), (Batches{{0, 1}, {2, 3}, {4}}));
    EXPECT_EQ(epoch_of(dropping), (Batches{{0, 1}, {2, 3}}));
  }
}

BACKEND_TEST(Loader, ShufflesTensorsOfEveryKindTogether) {
  const Tensor rows = Tensor::from({0, 1, 2, 3, 4, 0, 10, 20, 30, 40}, {2, 5}).transpose();
  const BoolTensor odd = BoolTensor::from({false, true, false, true, false});
  data::Loader loader(std::tuple{rows, IntTensor::arange(5), odd},
                      {.batch_size = 3, .shuffle = true, .device = device});
  Samples seen;
  for (auto [x, sample, is_odd] : loader) {
    EXPECT_TRUE(x.device() == device && sample.device() == device && is_odd.device() == device);
    for (std::int64_t i = 0; i < sample.numel(); ++i) {
      seen.push_back(sample[i].item());
      const auto number = static_cast<double>(seen.back());
      expect_values(x[i], {number, 10 * number});
      EXPECT_EQ(is_odd[i].item(), seen.back() % 2 == 1);
    }
  }
  std::sort(seen.begin(), seen.end());
  EXPECT_EQ(seen, (Samples{0, 1, 2, 3, 4}));
}

BACKEND_TEST(Loader, OrderDependsOnTheSeedAndTheEpochAlone) {
  Counting loader = counting(20, {.batch_size = 8, .shuffle = true, .device = device, .seed = 7});
  Counting twin = counting(20, {.batch_size = 8, .shuffle = true, .seed = 7});
  Counting other = counting(20, {.batch_size = 8, .shuffle = true, .seed = 8});
  const Batches first = epoch_of(loader);
  const Batches second = epoch_of(loader);
  EXPECT_NE(first, second);
  EXPECT_EQ(default_generator().position().counter, 0);
  manual_seed(99);
  EXPECT_EQ(epoch_of(twin), first);
  EXPECT_EQ(epoch_of(twin), second);
  EXPECT_NE(epoch_of(other), first);
}

AUTODIFF_TEST(Loader, BatchesHaveNoHistory) {
  data::Loader loader(std::tuple{floats({1, 2}).require_grad()});
  EXPECT_FALSE(std::get<0>(*loader.begin()).requires_grad());
}

TEST(Loader, TakesItsSeedFromTheDefaultGenerator) {
  const auto first_epoch = [] {
    Counting loader = counting(20, {.batch_size = 20, .shuffle = true});
    return epoch_of(loader);
  };
  manual_seed(1);
  const Batches order = first_epoch();
  EXPECT_NE(first_epoch(), order);
  manual_seed(1);
  EXPECT_EQ(first_epoch(), order);
}

TEST(Loader, MakesEveryOrderEquallyOften) {
  Counting loader = counting(3, {.batch_size = 3, .shuffle = true, .seed = 1});
  std::map<Batches, int> counts;
  for (int epoch = 0; epoch < 6000; ++epoch) ++counts[epoch_of(loader)];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 100);  // 3.5 standard deviations
}

TEST(Loader, ContinuesFromAnyPosition) {
  Counting loader = counting(7, {.batch_size = 3, .shuffle = true, .seed = 1});
  Batches batches;
  std::vector<Counting::Position> positions;
  for (const auto& [samples] : loader) {
    batches.push_back(samples.to_vector());
    positions.push_back(loader.position());
  }
  const Batches next_epoch = epoch_of(loader);
  for (int done = 1; done <= 3; ++done) {
    Counting resumed = counting(7, {.batch_size = 3, .shuffle = true, .seed = 2});
    resumed.set_position(positions[done - 1]);
    EXPECT_EQ(epoch_of(resumed), Batches(batches.begin() + done, batches.end()));
    EXPECT_EQ(epoch_of(resumed), next_epoch);
  }
}

TEST(Loader, StartsANewEpochAfterAnAbandonedLoop) {
  Counting loader = counting(2, {});
  expect_values(std::get<0>(*loader.begin()), {0});
  EXPECT_EQ(epoch_of(loader), (Batches{{0}, {1}}));
  EXPECT_EQ(loader.position().epoch, 2);
}

TEST(Loader, ResumesAfterABreakAsItWouldHaveGoneOn) {
  for (const bool continues : {false, true}) {
    for (int taken = 1; taken <= 3; ++taken) {
      Counting loader = counting(6, {.batch_size = 2, .shuffle = true, .seed = 1});
      int count = 0;
      for ([[maybe_unused]] const auto& batch : loader) {
        if (++count == taken) break;
      }
      if (continues) loader.continue_epoch();
      Counting resumed = counting(6, {.batch_size = 2, .shuffle = true, .seed = 2});
      resumed.set_position(loader.position());
      const Batches next = epoch_of(loader);
      EXPECT_EQ(next.size(), continues ? 3 - taken : 3);
      EXPECT_EQ(epoch_of(resumed), next);
      EXPECT_EQ(epoch_of(resumed), epoch_of(loader));
    }
  }
}

TEST(Loader, LoopsMayNest) {
  Counting loader = counting(2, {});
  Samples outer;
  for (const auto& [sample] : loader) {
    EXPECT_EQ(epoch_of(loader), (Batches{{0}, {1}}));
    outer.push_back(sample.item());
  }
  EXPECT_EQ(outer, (Samples{0, 1}));
}

TEST(Loader, MayHaveNoBatches) {
  for (const std::int64_t count : {0, 3}) {
    Counting loader = counting(count, {.batch_size = 4, .shuffle = true, .drop_last = true});
    EXPECT_EQ(loader.size(), 0);
    EXPECT_EQ(epoch_of(loader), Batches{});
  }
}

TEST(Loader, AllocatesNothingButShuffledBatches) {
  for (const bool shuffle : {false, true}) {
    Counting loader = counting(100, {.batch_size = 10, .shuffle = shuffle});
    const auto start = loader.position();
    loader.begin();  // draws the order
    loader.set_position(start);
    const auto before = Device::cpu().memory_stats().allocations;
    EXPECT_EQ(epoch_of(loader).size(), 10U);
    EXPECT_EQ(Device::cpu().memory_stats().allocations - before, shuffle ? 1 : 0);
  }
}

BACKEND_TEST(Loader, ShardsJoinIntoTheWholeBatches) {
  for (const bool shuffle : {false, true}) {
    data::LoaderOptions options{.batch_size = 8, .shuffle = shuffle, .device = device, .seed = 1};
    Counting whole = counting(19, options);
    Batches joined(3);
    for (int index = 0; index < 3; ++index) {
      options.shard = {index, 3};
      Counting shard = counting(19, options);
      const Batches batches = epoch_of(shard);
      ASSERT_EQ(batches.size(), 3U);
      EXPECT_EQ(batches[0].size(), index < 2 ? 3U : 2U);
      for (int i = 0; i < 3; ++i) joined[i].insert(joined[i].end(), batches[i].begin(), batches[i].end());
    }
    EXPECT_EQ(joined, epoch_of(whole));
  }
  expect_error([] { counting(9, {.batch_size = 4, .shard = {0, 2}}); }, {"only 1 of the 9 samples", "drop_last"});
  expect_error([] { counting(9, {.batch_size = 1, .shard = {0, 2}}); }, {"batch_size is 1", "at least 2"});
  expect_error([] { counting(8, {.batch_size = 4, .shard = {2, 2}}); }, {"no shard 2 of 2"});
}

TEST(Loader, AResumedEpochLeavesNoShardWithoutABatch) {
  for (const int index : {0, 1}) {
    Counting loader = counting(40, {.batch_size = 5, .shard = {index, 2}});
    loader.set_position({.sample = 24});
    expect_error([&] { epoch_of(loader); }, {"only 1 of the 16 samples left in this epoch", "2 shards"});
    EXPECT_EQ(loader.position().sample, 24);
    loader.set_position({.sample = 33});
    EXPECT_EQ(epoch_of(loader).back(), Samples{38 + index});
  }
}

// A GPU gathers 16 MB at a time: here three batches.
BACKEND_TEST(Loader, LargeSamplesStayWithTheirLabels) {
  const IntTensor labels = IntTensor::arange(23, on());
  data::Loader loader(std::tuple{labels.unsqueeze(1).expand({23, 300'000}), labels},
                      {.batch_size = 2, .shuffle = true, .seed = 1});
  Counting expected = counting(23, {.batch_size = 2, .shuffle = true, .seed = 1});
  Batches batches;
  for (const auto& [rows, samples] : loader) {
    expect_same(rows.amax(1), samples);
    batches.push_back(samples.to_vector());
  }
  EXPECT_EQ(batches, epoch_of(expected));
}

TEST(Loader, ExplainsMisuse) {
  expect_error([] { counting(3, {.batch_size = 0}); }, {"batch_size is 0"});
  expect_error([] { Counting(std::tuple{IntTensor()}).size(); }, {"tensor 0 is undefined"});
  expect_error([] { Counting(std::tuple{IntTensor::zeros({})}).size(); }, {"rank 0"});
  expect_error([] { data::Loader(std::tuple{Tensor::zeros({3, 2}), IntTensor::zeros({4})}).size(); },
               {"[3, 2]", "[4]"});
  expect_error([] { counting(3, {}).set_position({.sample = 4}); }, {"no sample 4"});
}

}  // namespace
}  // namespace kindling::test
