// Runs of resumable_run.cpp, each in a process of its own. A whole run is three epochs of five steps.

#include "kindling/tensor_files.hpp"
#include "resume/process.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

constexpr int all_steps = 15;

/// The settings of resumable_run. Of two with one name, the later holds.
class Job {
 public:
  explicit Job(Device device) : arguments_{"device=" + device.hardware().name()} {}

  Job with(const std::string& name, const std::string& value) const {
    Job changed = *this;
    changed.arguments_.push_back(name + '=' + value);
    return changed;
  }
  Job with(const std::string& name, int value) const { return with(name, std::to_string(value)); }

  /// Lets it end, and returns how many steps it took.
  int finish() const {
    Process process(KINDLING_RESUMABLE_RUN, arguments_);
    int steps = 0;
    while (process.read_line()) ++steps;
    EXPECT_TRUE(process.succeeds());
    return steps;
  }

  /// Kills it once it has reported `step`. By then it may have run on, but no further than `last_step`.
  void kill_between(int step, int last_step) const {
    Process process(KINDLING_RESUMABLE_RUN, with("hang_at", last_step).arguments_);
    for (auto line = process.read_line(); line && line != std::to_string(step);) line = process.read_line();
    EXPECT_TRUE(process.kill());
  }
  void kill_at(int step) const { kill_between(step, step); }

 private:
  std::vector<std::string> arguments_;
};

std::int64_t saved_number(const std::string& path, const char* name) {
  return read_tensors(path).get<IntTensor>(name).item();
}

AUTODIFF_TEST(Resume, AKilledRunEndsWithTheSameBits) {
  for (const char* mode : {"eager", "compiled"}) {
    for (const auto& [source, format] : {std::pair("tensors", ".safetensors"), std::pair("dataset", ".json")}) {
      SCOPED_TRACE(testing::Message() << mode << ", " << source);
      const Scratch scratch;
      const std::string whole = scratch.path(std::string("whole") + format);
      const std::string path = scratch.path(std::string("killed") + format);
      const Job job = Job(device).with("mode", mode).with("source", source).with("path", path);
      EXPECT_EQ(job.with("path", whole).finish(), all_steps);

      // It saves every third step, so the eighth and the seventh are lost.
      job.kill_at(8);
      EXPECT_EQ(saved_number(path, "loader.epoch"), 1);
      EXPECT_EQ(saved_number(path, "loader.sample"), 8);
      // Other seeds, so that nothing is right merely because it was made again. The tenth step ends an epoch.
      job.with("seed", 2).with("save_every", 5).kill_at(12);
      EXPECT_EQ(saved_number(path, "loader.sample"), 37);
      EXPECT_EQ(job.with("seed", 3).finish(), all_steps - 10);
      EXPECT_TRUE(contents_of(path) == contents_of(whole));
    }
  }
}

AUTODIFF_TEST(Resume, AKillAroundASaveLosesNothing) {
  const Scratch scratch;
  const std::string path = scratch.path("killed.safetensors");
  const Job job = Job(device).with("mode", "compiled").with("source", "dataset").with("save_every", 1);
  job.with("path", scratch.path("whole.safetensors")).finish();
  // A save starts just as its step is reported, so the signal races with it.
  for (const int step : {2, 6, 10}) job.with("path", path).with("seed", step == 2 ? 1 : 2).kill_between(step, step + 3);
  EXPECT_LT(job.with("path", path).finish(), all_steps - 8);
  EXPECT_TRUE(contents_of(path) == contents_of(scratch.path("whole.safetensors")));
}

/// Without this, the tests above could pass because the run depends on less than it seems to.
TEST(Resume, EverySortOfStateMatters) {
  const Scratch scratch;
  const auto weights = [&](const char* name) {
    return read_tensors(scratch.path(name)).get("model.hidden.weight").to_vector();
  };
  const Job job = Job(Device::cpu()).with("path", scratch.path("run.json"));
  job.with("path", scratch.path("whole.json")).finish();
  job.kill_at(8);
  const std::string halfway = contents_of(scratch.path("run.json"));
  for (const std::string name :
       {"rng.counter", "loader.seed", "loader.sample", "model.centering.center", "model.centering.batches",
        "optimizer.embedding.weight.exp_avg", "optimizer.schedule_step"}) {
    ASSERT_TRUE(read_tensors(scratch.write("run.json", halfway)).contains(name)) << name;
    job.with("seed", 2).with("forget", name).finish();
    EXPECT_NE(weights("run.json"), weights("whole.json")) << name;
  }
}

AUTODIFF_TEST(Resume, ARunMovesBetweenDevices) {
  for (const auto& [from, to] : {std::pair(device, Device::cpu()), std::pair(Device::cpu(), device)}) {
    SCOPED_TRACE(testing::Message() << "from " << from << " to " << to);
    const Scratch scratch;
    const std::string path = scratch.path("moved.safetensors");
    Job(from).with("path", scratch.path("whole.safetensors")).finish();
    Job(from).with("path", path).kill_at(8);
    const std::string as_saved = contents_of(path);

    const Job moved = Job(to).with("path", path).with("seed", 2);
    moved.with("job", "resave").finish();
    EXPECT_TRUE(contents_of(path) == as_saved);

    // The order and the dropout masks are the same on both, so the rest of the run differs only by rounding.
    EXPECT_EQ(moved.finish(), all_steps - 6);
    const TensorDict whole = read_tensors(scratch.path("whole.safetensors"));
    const TensorDict ended = read_tensors(path);
    for (const char* name : {"loss", "model.hidden.weight", "model.head.weight", "model.centering.center"}) {
      expect_same(ended.get(name), whole.get(name), {.relative = 1e-3, .absolute = 1e-4});
    }
    expect_same(ended.get("model.head.weight"), ended.get("model.embedding.weight"), exactly);
    expect_same(ended.get<IntTensor>("rng.counter"), whole.get<IntTensor>("rng.counter"));
  }
}

AUTODIFF_TEST(Resume, AdamKeepsItsMomentsInANewProcess) {
  for (const char* mode : {"eager", "compiled"}) {
    const Scratch scratch;
    const std::string path = scratch.path("adam.safetensors");
    const Job job = Job(device).with("job", "adam").with("mode", mode).with("path", path);
    // Had the moments been lost, the last would be 0.9.
    for (const auto& [gradient, weight] : {std::pair(1, 0.9), std::pair(1, 0.8), std::pair(-1, 0.7738007)}) {
      job.with("gradient", gradient).finish();
      expect_values(read_tensors(path).get("w"), {weight}, {.relative = 1e-6, .absolute = 0});
    }
  }
}

}  // namespace
}  // namespace kindling::test
