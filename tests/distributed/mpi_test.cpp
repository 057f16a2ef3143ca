// Every process that mpirun starts runs all of these, in step with the others.

#include "kindling/distributed/mpi.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>

#include "distributed/checks.hpp"
#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/lesson.hpp"
#include "train/printed.hpp"

namespace kindling::test {
namespace {

using distributed::Mpi;

template <class Group>
constexpr bool shows_its_engine =
    requires(Group& group) { group.add_up(Tensor()); } || requires(Group& group) { group.broadcast_bytes({}); };
static_assert(!shows_its_engine<distributed::ProcessGroup> && !shows_its_engine<Mpi>);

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

AUTODIFF_TEST(Mpi, ANaNInOneProcessesStateStopsAll) {
  Mpi world;
  const State<Tensor> cell = floats({1});
  const auto spoil = [&] { cell.assign(cell.value() * (world.rank() == 1 ? NAN : 1)); };
  EXPECT_THROW(Lesson(device, {.group = &world}).fit({.parts = {{"cell", cell}}, .after_step = spoil}),
               train::Diverged);
}

AUTODIFF_TEST(Mpi, AllEndWithRankZerosBestParts) {
  Mpi world;
  const Scratch scratch;
  for (const std::string& folder : {scratch.path(""), std::string()}) {
    const State<Tensor> cell = floats({0});
    const auto score = [&](train::EpochEnd& epoch) {
      if (world.rank() == 0) epoch.add("score", epoch.number() == 2 ? 1 : 0);
      if (world.rank() == 1 && epoch.number() == 3) epoch.stop();
      expect_values(cell.value(), {static_cast<double>(epoch.number() * Lesson::steps)});
    };
    const train::FitResult result = Lesson(device, {.group = &world})
                                        .fit({.epochs = 9,
                                              .folder = folder,
                                              .parts = {{"cell", cell}},
                                              .monitor = "score",
                                              .maximize = true,
                                              .restore_best = true,
                                              .after_step = [&] { cell.assign(cell.value() + (1 + world.rank())); },
                                              .after_epoch = score});
    EXPECT_EQ(result.epochs, 3);
    EXPECT_EQ(result.best_epoch, 2);
    expect_values(cell.value(), {2 * Lesson::steps});
  }
}

AUTODIFF_TEST(Mpi, ValidationCountsEverySampleOnce) {
  Mpi world;
  const Batch samples(device, 25, Generator(3));
  const auto loader_of = [&](int batch_size, data::Shard shard) {
    return Lesson::Loader({samples.x, samples.y}, {.batch_size = batch_size, .shard = shard});
  };
  expect_error([&] { loader_of(12, world.shard()); }, {"only 1 of the 25", "validation loader may go without a shard"});
  for (Lesson::Loader loader : {loader_of(12, {}), loader_of(11, world.shard())}) {  // slices of 6 and 5, then 2 and 1
    Lesson lesson(device, {.group = &world});
    const train::History history = lesson.fit({.validation = &loader}).history;
    const Tensor scores = lesson.model(samples.x);
    EXPECT_NEAR(history.at("val_loss").values[0], nn::cross_entropy(scores, samples.y).item(), 1e-6);
    EXPECT_EQ(history.at("val_accuracy").values[0], (scores.argmax(1) == samples.y).sum().item<double>() / 25);
  }
}

TEST(Mpi, RankZeroPrintsPlainLinesEvenToATerminal) {
  Mpi world;
  const std::string text =
      shown(120, [&](std::FILE* to) { Lesson(autodiff(Device::cpu()), {.group = &world}).fit({.output = to}); });
  EXPECT_THAT(text, testing::MatchesRegex(world.rank() == 0 ? "(epoch 1/1 [^\r]*\r\n)+" : "^$"));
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
