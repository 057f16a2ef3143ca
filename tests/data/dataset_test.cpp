#include <atomic>
#include <functional>
#include <latch>
#include <set>
#include <thread>

#include "kindling/data/loader.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

/// Sample `i` is the number `i` and two random ones.
struct Numbers {
  std::int64_t size() const { return count; }
  std::tuple<IntTensor, Tensor> operator[](std::int64_t i) const {
    if (on_sample) on_sample(i);
    return {IntTensor::full({}, i), Tensor::rand({2})};
  }

  std::int64_t count = 0;
  std::function<void(std::int64_t)> on_sample = nullptr;
};

using NumberLoader = data::Loader<Numbers>;
using Drawn = std::vector<std::pair<std::vector<std::int64_t>, std::vector<float>>>;

static_assert(std::input_iterator<NumberLoader::Iterator>);
static_assert(!data::Dataset<Tensor> && !data::Dataset<std::vector<Tensor>>);

Drawn draw_epoch(NumberLoader& loader) {
  Drawn batches;
  for (const auto& [ids, noise] : loader) batches.emplace_back(ids.to_vector(), noise.to_vector());
  return batches;
}

TEST(Dataset, AShardMakesOnlyItsOwnSamples) {
  std::vector<std::int64_t> made;
  NumberLoader loader(Numbers{7, [&](std::int64_t i) { made.push_back(i); }},
                      {.batch_size = 4, .num_workers = 0, .shard = {1, 2}});
  EXPECT_EQ(draw_epoch(loader).size(), 2U);
  EXPECT_EQ(made, (std::vector<std::int64_t>{2, 3, 6}));
}

BACKEND_TEST(Dataset, GivesTheBatchesThatTensorsWould) {
  for (const int workers : {0, 1, 3}) {
    for (const bool shuffle : {false, true}) {
      const data::LoaderOptions options{.batch_size = 4,
                                        .shuffle = shuffle,
                                        .num_workers = workers,
                                        .drop_last = !shuffle,
                                        .device = device,
                                        .seed = 1};
      data::Loader dataset(Numbers{22}, options);
      data::Loader tensors(std::tuple{IntTensor::arange(22)}, options);
      for (int epoch = 0; epoch < 2; ++epoch) {
        auto expected = tensors.begin();
        for (auto [ids, noise] : dataset) {
          expect_same(ids, std::get<0>(*expected));
          EXPECT_EQ(noise.shape(), (Shape{ids.numel(), 2}));
          EXPECT_EQ(noise.device(), device);
          ++expected;
        }
        EXPECT_TRUE(expected == tensors.end());
      }
    }
  }
}

TEST(Dataset, DrawsTheSameRandomNumbersWithAnyWorkers) {
  NumberLoader alone(Numbers{20}, {.batch_size = 3, .num_workers = 0, .seed = 1});
  NumberLoader helped(Numbers{20}, {.batch_size = 3, .num_workers = 4, .seed = 1});
  const Generator::Position before = default_generator().position();
  std::set<float> distinct;
  for (int epoch = 0; epoch < 2; ++epoch) {
    const Drawn batches = draw_epoch(alone);
    EXPECT_EQ(draw_epoch(helped), batches);
    for (const auto& [ids, noise] : batches) distinct.insert(noise.begin(), noise.end());
  }
  EXPECT_EQ(distinct.size(), 2 * 20 * 2);
  EXPECT_EQ(default_generator().position(), before);
}

TEST(Dataset, ContinuesFromWhatWasHandedOutAndNotFromWhatWasFetched) {
  NumberLoader loader(Numbers{20}, {.batch_size = 3, .shuffle = true, .num_workers = 2, .seed = 1});
  NumberLoader twin = loader;
  const Drawn whole = draw_epoch(twin);
  auto batch = loader.begin();
  ++batch;
  NumberLoader resumed(Numbers{20}, {.batch_size = 3, .shuffle = true, .seed = 2});
  resumed.set_position(loader.position());
  EXPECT_EQ(draw_epoch(resumed), Drawn(whole.begin() + 2, whole.end()));
  EXPECT_EQ(draw_epoch(resumed), draw_epoch(twin));

  loader.set_position({.seed = 1});  // with a loop under way, as a load that rolls back does
  ++batch;
  expect_values(std::get<0>(*batch), whole[0].first);
}

TEST(Dataset, WorksAheadOfTheLoopButNotFar) {
  std::latch ahead(3);
  std::atomic<int> calls = 0;
  const auto count = [&](std::int64_t /*i*/) {
    if (++calls <= 3) ahead.count_down();
  };
  {
    NumberLoader loader(Numbers{100, count}, {.num_workers = 1, .prefetch_factor = 2});
    const auto first_batch = loader.begin();
    ahead.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // a chance to run too far
  }
  EXPECT_EQ(calls, 3);
}

TEST(Dataset, WorkersRunAtOnceAndBatchesStayInOrder) {
  std::latch second_is_made(1);
  const auto overtake = [&](std::int64_t i) { i == 0 ? second_is_made.wait() : second_is_made.count_down(); };
  NumberLoader loader(Numbers{2, overtake}, {.num_workers = 2});
  std::int64_t expected = 0;
  for (const auto& [id, noise] : loader) EXPECT_EQ(id.item(), expected++);
  EXPECT_EQ(expected, 2);
}

TEST(Dataset, AnExceptionArrivesAsItIsAtItsOwnBatch) {
  struct BadSample {
    std::int64_t position;
  };
  for (const int workers : {0, 1, 4}) {
    std::atomic<bool> is_broken = true;
    const auto fail_from_five = [&](std::int64_t i) {
      if (i >= 5 && is_broken) throw BadSample{i};
    };
    NumberLoader loader(Numbers{12, fail_from_five}, {.batch_size = 2, .num_workers = workers});
    try {
      draw_epoch(loader);
      ADD_FAILURE() << "nothing was thrown";
    } catch (const BadSample& bad) {
      EXPECT_EQ(bad.position, 5);
    }
    EXPECT_EQ(loader.position().epoch, 1);

    is_broken = false;
    loader.continue_epoch();
    EXPECT_EQ(loader.position().sample, 4);
    EXPECT_EQ(draw_epoch(loader).size(), 4);
  }
}

TEST(Dataset, LeavingALoopEndsItsThreads) {
  static std::atomic<int> alive = 0;
  struct Presence {
    Presence() { ++alive; }
    ~Presence() { --alive; }
  };
  const auto attend = [](std::int64_t /*i*/) { thread_local const Presence presence; };
  NumberLoader loader(Numbers{1000, attend}, {.batch_size = 10, .num_workers = 3});
  for ([[maybe_unused]] const auto& batch : loader) {
    EXPECT_GT(alive, 0);
    break;
  }
  EXPECT_EQ(alive, 0);
  EXPECT_EQ(draw_epoch(loader).size(), 100);
  EXPECT_EQ(alive, 0);
}

AUTODIFF_TEST(Dataset, SamplesHaveNoHistory) {
  const Tensor tracked = floats({1, 2}).require_grad();
  data::Loader loader(std::vector{std::tuple{tracked}}, {.num_workers = 0});
  EXPECT_FALSE(std::get<0>(*loader.begin()).requires_grad());
  EXPECT_TRUE(is_grad_enabled());
}

TEST(Dataset, MayHaveNoBatches) {
  NumberLoader loader(Numbers{3}, {.batch_size = 4, .drop_last = true});
  EXPECT_TRUE(draw_epoch(loader).empty());
}

TEST(Dataset, ExplainsMisuse) {
  const auto first_batch = [](const Tensor& a, const Tensor& b) {
    data::Loader(std::vector{std::tuple{a}, std::tuple{b}}, {.batch_size = 2}).begin();
  };
  expect_error([&] { first_batch(Tensor::zeros({2}), Tensor::zeros({3})); }, {"[2] in sample 0", "[3] in sample 1"});
  expect_error([&] { first_batch(Tensor::zeros({2}), Tensor()); }, {"tensor 0 of sample 1 is undefined"});
  expect_error([] { NumberLoader(Numbers{-1}).size(); }, {"size() is -1"});
  expect_error([] { NumberLoader(Numbers{1}, {.num_workers = -1}).size(); }, {"num_workers is -1"});
  expect_error([] { NumberLoader(Numbers{1}, {.prefetch_factor = 0}).size(); }, {"prefetch_factor is 0"});
}

}  // namespace
}  // namespace kindling::test
