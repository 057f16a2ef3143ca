// Memory runs out at one allocation after another, until the work gets through.

#include <array>
#include <vector>

#include "memory/shortage.hpp"
#include "memory/training.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

/// Calls `attempt(granted)` with ever more until it says that it did not run short, and checks that none leaks. Every
/// count below `spacing` is tried, and then they thin out in proportion. Returns how many attempts ran short.
int with_ever_more_memory(Device device, std::int64_t spacing, const std::function<bool(std::int64_t)>& attempt) {
  EXPECT_FALSE(attempt(INT64_MAX));  // makes what lasts as long as the process
  int shortages = 0;
  for (std::int64_t granted = 0; !testing::Test::HasFailure(); granted += 1 + granted / spacing, ++shortages) {
    const Footprint before(device);
    const bool ran_short = attempt(granted);
    const Footprint after(device);
    EXPECT_EQ(after, before) << "after " << granted << " allocations";
    if (!ran_short) break;
  }
  return shortages;
}

/// The step that fails, after `earlier` others, must have changed every parameter or none.
template <class Model>
void expect_training_goes_on(Device device, bool compiled, int earlier, Pool pool, std::int64_t spacing) {
  SCOPED_TRACE(testing::Message() << (compiled ? "compiled" : "eager") << ", after " << earlier << " steps");
  std::vector<double> losses(earlier + 3);
  for (const Training<Model> undisturbed(device, compiled); double& loss : losses) loss = undisturbed.step().item();
  const std::array repeated{losses[earlier], losses[earlier + 1]};
  const std::array went_on{losses[earlier + 1], losses[earlier + 2]};
  ASSERT_LT(went_on[0], repeated[0]);

  const int shortages = with_ever_more_memory(device, spacing, [&](std::int64_t granted) {
    const Training<Model> training(device, compiled);
    for (int i = 0; i < earlier; ++i) training.step();
    const bool ran_short = runs_short(pool, granted, [&] { training.step(); });
    const std::array next{training.step().item(), training.step().item()};
    EXPECT_EQ(next, ran_short && next[0] == repeated[0] ? repeated : went_on);
    return ran_short;
  });
  const bool only_replays = compiled && earlier == 2;
  EXPECT_TRUE(shortages > 0 || (only_replays && pool == Pool::heap)) << "the step allocated nothing";
}

constexpr std::int64_t every_count = INT64_MAX;

/// A compiled step is recorded on its first call, recorded again on its second, and only replayed on its third.
template <class Model>
void expect_every_step_goes_on(Device device, Pool pool, std::int64_t spacing) {
  expect_training_goes_on<Model>(device, false, 0, pool, spacing);
  for (const int earlier : {0, 1, 2}) expect_training_goes_on<Model>(device, true, earlier, pool, spacing);
}

void expect_same_state(const nn::Module& model, const TensorDict& expected) {
  const TensorDict actual = model.state_dict();
  for (const Parameter& parameter : model.parameters())
    expect_same(actual.get<Tensor>(parameter.name()), expected.get<Tensor>(parameter.name()), exactly);
}

void expect_checkpoints_lose_nothing(Device device, Pool pool, const char* name) {
  SCOPED_TRACE(name);
  const Scratch scratch;
  const std::string path = scratch.path(name);
  const Training<OneLayer> trained(device, false);
  trained.step();

  const int shortages = with_ever_more_memory(device, every_count, [&](std::int64_t granted) {
    Training<OneLayer> fresh(device, false);
    const TensorDict untrained = fresh.model.state_dict();
    save(path, fresh.model);
    bool is_saved = false;
    const bool ran_short = runs_short(pool, granted, [&] {
      save(path, trained.model);
      is_saved = true;
      load(path, fresh.model);
    });
    EXPECT_EQ(scratch.names(), std::vector<std::string>{name});
    expect_same_state(is_saved ? trained.model : fresh.model, read_tensors(path));
    expect_same_state(fresh.model, ran_short ? untrained : trained.model.state_dict());
    return ran_short;
  });
  EXPECT_GT(shortages, 0) << "saving and loading allocated nothing";
}

}  // namespace

AUTODIFF_TEST(OutOfBuffers, TrainingGoesOn) {
  expect_every_step_goes_on<EveryLayer>(device, Pool::buffers, every_count);
}

AUTODIFF_TEST(OutOfBuffers, CheckpointsLoseNothing) {
  for (const char* name : {"model.safetensors", "model.json", "model.npz"})
    expect_checkpoints_lose_nothing(device, Pool::buffers, name);
}

// The heap runs out only for the CPU, since CUDA's libraries share it and do not survive that.
TEST(OutOfHeap, TrainingGoesOn) {
  expect_every_step_goes_on<OneLayer>(autodiff(Device::cpu()), Pool::heap, every_count);
  expect_every_step_goes_on<EveryLayer>(autodiff(Device::cpu()), Pool::heap, 20);
}

TEST(OutOfHeap, CheckpointsLoseNothing) {
  for (const char* name : {"model.safetensors", "model.json", "model.npz"})
    expect_checkpoints_lose_nothing(autodiff(Device::cpu()), Pool::heap, name);
}

TEST(OutOfHeap, ALoadChangesEveryPartOrNone) {
  const Scratch scratch;
  const std::string path = scratch.path("run.safetensors");
  const std::string saved(100, 'x');  // too long to lie within the string itself
  const int saved_epoch = 7;
  save(path, {{"epoch", saved_epoch}, {"first", saved}, {"second", saved}});

  const int shortages = with_ever_more_memory(Device::cpu(), every_count, [&](std::int64_t granted) {
    int epoch = 0;
    std::string first;
    std::string second;
    const bool ran_short =
        runs_short(Pool::heap, granted, [&] { load(path, {{"epoch", epoch}, {"first", first}, {"second", second}}); });
    EXPECT_EQ(epoch, ran_short ? 0 : saved_epoch);
    EXPECT_EQ(first, ran_short ? "" : saved);
    EXPECT_EQ(second, first);
    return ran_short;
  });
  EXPECT_GT(shortages, 0) << "loading allocated nothing";
}

TEST(OutOfHeap, TheThreadPoolGoesOn) {
  const int threads = get_num_threads();
  const Tensor x = Tensor::ones({1 << 18});
  for (std::int64_t granted = 0; granted < 8; ++granted) {
    set_num_threads(4);  // ends the workers, so that the next op has to start them
    runs_short(Pool::heap, granted, [&] { std::ignore = x + x; });
    expect_values((x + x).sum(), {1 << 19}, exactly);
    EXPECT_EQ(get_num_threads(), 4);
  }
  set_num_threads(threads);
}

BACKEND_TEST(OutOfHeap, HugeVectorsAreAnError) {
  const Tensor x = floats({1, 2});
  const Tensor wide = x.expand({std::int64_t{1} << 56, 2});
  EXPECT_THROW(wide.to_vector(), OutOfMemory);
  EXPECT_THROW(wide.split(1), OutOfMemory);
  EXPECT_THROW(x.narrow(0, 0, 0).chunk(INT64_MAX), OutOfMemory);
}

}  // namespace kindling::test
