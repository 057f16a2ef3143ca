// Whole jobs. Each starts this program again under mpirun, to run `Job.DISABLED_Train` with a mishap.

#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>

#include "kindling/autodiff.hpp"
#include "kindling/distributed/mpi.hpp"
#include "kindling/tensor_files.hpp"
#include "resume/process.hpp"
#include "support/files.hpp"
#include "support/lesson.hpp"

namespace kindling::test {
namespace {

TEST(Job, DISABLED_Train) {
  distributed::Mpi world;
  const std::string mishap = std::getenv("MISHAP");
  const auto befalls = [&](const char* name) { return mishap == name + (' ' + std::to_string(world.rank())); };
  Lesson lesson(autodiff(Device::cpu()), {.group = &world});
  lesson.at_step(Lesson::steps + 3, [&] {
    if (befalls("kill")) std::raise(SIGKILL);
    if (befalls("throw")) throw Error("a mishap");
  });
  if (befalls("reshape")) lesson.model.head = nn::Linear{10, 4};
  lesson.fit({.epochs = 3, .folder = std::getenv("FOLDER"), .save_every = 1, .compile = false});
}

/// What a job of two processes printed if it failed, or else nothing.
std::optional<std::string> failure_of(const Scratch& folder, const std::string& mishap) {
  Process job(KINDLING_MPIEXEC,
              {"-n", "2", "env", "FOLDER=" + folder.path(""), "MISHAP=" + mishap, KINDLING_THIS_PROGRAM,
               "--gtest_also_run_disabled_tests", "--gtest_filter=Job.DISABLED_Train"});
  std::string output;
  while (const auto line = job.read_line()) output += *line;
  return job.succeeds() ? std::nullopt : std::optional(output);
}

TEST(Job, ARankThatDiesEndsItWithAnErrorAndAWholeCheckpoint) {
  const Scratch whole;
  ASSERT_EQ(failure_of(whole, "none"), std::nullopt);
  for (const char* mishap : {"kill 1", "kill 0", "throw 1"}) {
    SCOPED_TRACE(mishap);
    const Scratch folder;
    EXPECT_TRUE(failure_of(folder, mishap));
    const TensorDict saved = read_tensors(folder.path("last.safetensors"));
    EXPECT_EQ(saved.get<IntTensor>("epochs").item(), 1);
    EXPECT_GE(saved.get<IntTensor>("loader.sample").item(), 12);

    EXPECT_EQ(failure_of(folder, "none"), std::nullopt);
    EXPECT_TRUE(contents_of(folder.path("last.safetensors")) == contents_of(whole.path("last.safetensors")));
  }
}

TEST(Job, ARankWithAnotherModelEndsIt) {
  EXPECT_THAT(failure_of(Scratch(), "reshape 1"),
              testing::Optional(testing::HasSubstr(
                  "rank 1 has model.head.weight f32 [4, 10] where rank 0 has model.head.weight f32 [3, 10]")));
}

}  // namespace
}  // namespace kindling::test
