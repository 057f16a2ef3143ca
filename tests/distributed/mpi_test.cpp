// Every process that mpirun starts runs all of these, in step with the others.

#include "kindling/distributed/mpi.hpp"

#include <cmath>
#include <csignal>

#include "distributed/checks.hpp"
#include "kindling/compile.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/lesson.hpp"

namespace kindling::test {
namespace {

using distributed::Mpi;

TEST(Mpi, HasSeveralProcessesOnThisMachine) {
  const Mpi world;
  EXPECT_GT(world.size(), 1) << "start this with mpirun -n 2";
  EXPECT_EQ(world.local_rank(), world.rank());
}

AUTODIFF_TEST(Mpi, SumsAndAverages) {
  Mpi world;
  expect_sums_and_averages(world, device);
}

AUTODIFF_TEST(Mpi, ALoopByHandMatchesOneProcess) {
  Mpi world;
  expect_a_loop_by_hand_to_match_one_process(world, device);
}

AUTODIFF_TEST(Mpi, FitMatchesOneProcess) {
  Mpi world;
  expect_fit_to_match_one_process(world, device);
}

AUTODIFF_TEST(Mpi, BroadcastsEverySortOfPart) {
  Mpi world;
  const State<BoolTensor> mask = bools({world.rank() == 0, world.rank() != 0});
  std::string note(3 + world.rank(), 'a');
  int number = 10 + world.rank();
  world.broadcast({{"mask", mask}, {"note", note}, {"number", number}});
  expect_values(mask.value(), {true, false});
  EXPECT_EQ(mask.device(), device);
  EXPECT_EQ(note, "aaa");
  EXPECT_EQ(number, 10);
}

// Each process names a folder of its own, as on machines that share no disk.
AUTODIFF_TEST(Mpi, OneSignalStopsAllAndRankZeroAloneSavesAndResumes) {
  Mpi world;
  const LessonOptions options{.dropout = 0.2, .group = &world};
  Lesson whole(device, options);
  const train::FitResult expected = whole.fit({.epochs = 2, .compile = false});

  const Scratch scratch;
  Lesson stopped(device, options);
  if (world.rank() == 1) stopped.at_step(2, [] { std::raise(SIGTERM); });
  EXPECT_EQ(stopped.fit({.epochs = 2, .folder = scratch.path(""), .handle_interrupt = true, .compile = false}).outcome,
            train::Outcome::interrupted);
  Lesson resumed(device, {.dropout = 0.2, .seed = 5, .group = &world});
  const train::FitResult result = resumed.fit({.epochs = 2, .folder = scratch.path(""), .compile = false});
  expect_same_parameters(resumed.model, whole.model, exactly);
  expect_same_history(result.history, expected.history, {1e-14, 0});
  EXPECT_EQ(scratch.names().empty(), world.rank() != 0);
}

AUTODIFF_TEST(Mpi, EachProcessDrawsItsOwnNumbers) {
  Mpi world;
  Lesson lesson(device, {.group = &world});
  Tensor drawn;
  lesson.at_step(1, [&] { drawn = Tensor::rand({8}); });
  lesson.fit({.compile = false});
  EXPECT_FALSE(allclose(world.average({drawn})[0], drawn));
  const Tensor afterwards = Tensor::rand({8});
  expect_same(world.average({afterwards})[0], afterwards);
}

AUTODIFF_TEST(Mpi, ANaNInOneProcessStopsAll) {
  Mpi world;
  Lesson lesson(device, {.group = &world});
  if (world.rank() == 1) lesson.adjust = [](const Tensor& loss) { return loss + NAN; };
  EXPECT_THROW(lesson.fit({}), train::Diverged);
}

TEST(Mpi, ExplainsMisuse) {
  Mpi world;
  const Tensor x = Tensor::ones({2});
  expect_error([&] { compile([&] { return world.sum(x); })(); }, {"between two compiled functions"});
  Lesson unsharded(Device::cpu());
  unsharded.group = &world;
  expect_error([&] { unsharded.fit({}); }, {"shard 0 of 1", "group.shard()"});
}

}  // namespace
}  // namespace kindling::test
