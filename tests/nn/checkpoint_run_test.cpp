#include <algorithm>
#include <limits>

#include "kindling/checkpoint.hpp"
#include "kindling/compile.hpp"
#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/tensor_files.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

struct NoisyNet : nn::Module {
  explicit NoisyNet(Device device) { to(device); }

  Tensor operator()(const Tensor& x) const { return head(nn::dropout(relu(hidden(x)), 0.25)); }

  nn::Linear hidden{4, 8};
  nn::Linear head{8, 3};
  KINDLING_FIELDS(hidden, head)
};

/// Trains for three epochs of three batches, from `path` if `resume` is set, and saves there at the end. If it reaches
/// `last_step` first, it saves and stops there, as if killed.
void train(Device device, bool compiled, const std::string& path, bool resume, int last_step = -1) {
  const Generator data_generator(5);
  const Tensor inputs = Tensor::randn({10, 4}, {}, data_generator);
  const IntTensor labels = IntTensor::randint(0, 3, {10}, {}, data_generator);

  manual_seed(resume ? 2 : 1);
  NoisyNet model(device);
  const auto decaying = [](const IntTensor& step) { return 0.1 / (step.to_float() + 1); };
  optim::AdamW optimizer(model.parameters(), {.lr = decaying});
  data::Loader loader(std::tuple{inputs, labels}, {.batch_size = 4, .shuffle = true, .device = device});
  const State<Tensor> total_loss(Tensor::zeros({}, {.device = device}));
  int epoch = 0;
  int steps = 0;
  const Checkpoint run = {
      {"model", model}, {"optimizer", optimizer}, {"loader", loader},        {"rng", default_generator()},
      {"epoch", epoch}, {"steps", steps},         {"total_loss", total_loss}};

  std::function<void(const Tensor&, const IntTensor&)> step = [&](const Tensor& x, const IntTensor& y) {
    const Tensor loss = nn::cross_entropy(model(x), y);
    optimizer.step(loss.backward());
    total_loss.assign(total_loss.value() + loss);
  };
  if (compiled) step = compile(step);
  if (resume) {
    step(inputs.narrow(0, 0, 4).to_device(device), labels.narrow(0, 0, 4).to_device(device));  // a plan from before
    load(path, run);
  }
  for (; epoch < 3; ++epoch) {
    for (auto [x, y] : loader) {
      step(x, y);
      if (++steps == last_step) return save(path, run);
    }
  }
  save(path, run);
}

AUTODIFF_TEST(Checkpoint, AResumedRunEndsWithTheSameBits) {
  const Scratch scratch;
  for (const bool compiled : {false, true}) {
    for (const std::string format : {".safetensors", ".json", ".npz"}) {
      train(device, compiled, scratch.path("whole" + format), false);
      for (const int last_step : {1, 3, 5}) {
        SCOPED_TRACE(testing::Message() << format << (compiled ? ", compiled" : "") << ", step " << last_step);
        const std::string path = scratch.path("resumed" + format);
        train(device, compiled, path, false, last_step);
        train(device, compiled, path, true);
        EXPECT_EQ(contents_of(path), contents_of(scratch.path("whole" + format)));
      }
    }
  }
}

AUTODIFF_TEST(Checkpoint, KeysAdamsMomentsByParameterName) {
  const Scratch scratch;
  const Parameter w(floats({1}));
  const Parameter other(floats({1}));
  optim::Adam before({w.named("w"), other.named("other")}, {.lr = 0.1});
  before.step(w.sum().backward());
  before.step(w.sum().backward());
  save(scratch.path("x.json"), {{"w", w}, {"optimizer", before}});
  expect_values(read_tensors(scratch.path("x.json")).get("optimizer.w.exp_avg"), {0.19});

  const Parameter fresh(floats({0}));
  optim::Adam after({other.named("other"), fresh.named("w")}, {.lr = 0.1});
  load(scratch.path("x.json"), {{"w", fresh}, {"optimizer", after}});
  after.step((-fresh.sum()).backward());
  expect_values(fresh.value(), {0.7738007});
}

AUTODIFF_TEST(Checkpoint, NamesAnOptimizersParametersAsTheOtherPartsDo) {
  const Scratch scratch;
  const std::string path = scratch.path("x.json");
  const NoisyNet model(device);
  optim::Adam before(optim::Groups{{model.hidden.parameters()}, {model.head.parameters()}});
  before.step((model.hidden.bias.value().sum() + 100 * model.head.bias.value().sum()).backward());
  for (Checkpoint run : {Checkpoint{{"model", model}}, Checkpoint{{"hidden", model.hidden}, {"head", model.head}}}) {
    run.insert(run.begin(), {"optimizer", before});
    save(path, run);
    expect_values(read_tensors(path).get("optimizer.head.bias.exp_avg"), {10, 10, 10});

    const optim::Adam swapped(optim::Groups{{model.head.parameters()}, {model.hidden.parameters()}});
    run[0] = {"optimizer", swapped};
    load(path, run);
    const NamedStates states = swapped.named_states();
    const auto first_bias = std::ranges::find(states, "bias.exp_avg", &NamedStates::value_type::first);
    ASSERT_TRUE(first_bias != states.end());
    expect_values(Tensor(first_bias->second.read()), {10, 10, 10});
  }
}

TEST(CheckpointRun, IsSavedAtTheNextEpochAfterABreak) {
  const Scratch scratch;
  data::Loader loader(std::tuple{IntTensor::arange(6)}, {.batch_size = 2});
  loader.begin();
  save(scratch.path("x.json"), {{"loader", loader}});
  load(scratch.path("x.json"), {{"loader", loader}});
  EXPECT_EQ(loader.position().epoch, 1);
  expect_values(std::get<0>(*loader.begin()), {0, 1});
}

TEST(CheckpointRun, LoadingNothingIsAnErrorEvenIfNotStrict) {
  const Scratch scratch;
  const std::string path = scratch.path("x.json");
  const nn::Linear model(2, 2);
  save(path, model);
  expect_error([&] { load(path, {{"model", model}}, {.strict = false}); },
               {"nothing would be loaded", "missing from the file: model.weight", "not in the run: "});
  save(path, {{"model", model}});
  expect_error([&] { load(path, {{"net", model}}, {.strict = false}); }, {"nothing would be loaded"});
}

TEST(CheckpointRun, AFloatMayRoundButNotOverflow) {
  const Scratch scratch;
  const std::string path = scratch.path("x.json");
  float best = 1;
  save(path, {{"best", 1e300}});
  expect_error([&] { load(path, {{"best", best}}); }, {"best has a number that f32 cannot hold"});
  EXPECT_EQ(best, 1);
  save(path, {{"best", std::numeric_limits<double>::infinity()}});
  load(path, {{"best", best}});
  EXPECT_EQ(best, std::numeric_limits<float>::infinity());
  save(path, {{"w", State(Tensor::full({}, 1e5))}});
  const State<Tensor> half(Tensor::zeros({}, {.dtype = DType::f16}));
  expect_error([&] { load(path, {{"w", half}}); }, {"w has a number that f16 cannot hold"});
}

TEST(CheckpointRun, KeepsTheUsersNumbersAndStrings) {
  const Scratch scratch;
  for (const char* name : {"x.safetensors", "x.json", "x.npz"}) {
    save(scratch.path(name), {{"epoch", 3},
                              {"best", 0.1},
                              {"id", ~std::uint64_t{0}},
                              {"done", true},
                              {"note", "naïve"},
                              {"tag", std::string("b")}});
    std::size_t epoch = 0;
    double best = 0;
    std::uint64_t id = 0;
    bool done = false;
    std::string note;
    std::string tag;
    load(scratch.path(name),
         {{"epoch", epoch}, {"best", best}, {"id", id}, {"done", done}, {"note", note}, {"tag", tag}});
    EXPECT_EQ(std::tuple(epoch, best, id, done, note, tag), std::tuple(3U, 0.1, ~std::uint64_t{0}, true, "naïve", "b"));
  }
}

TEST(CheckpointRun, OneBadPartLeavesAllAsTheyWere) {
  const Scratch scratch;
  const std::string path = scratch.path("x.json");
  const data::Loader larger(std::tuple{Tensor::zeros({9})}, {.seed = 4});
  save(path, {{"epoch", 3}, {"note", "new"}, {"rng", Generator(8)}, {"loader", larger}, {"offset", -1}});

  int epoch = 0;
  unsigned offset = 0;
  std::string note = "old";
  const Generator generator(1);
  data::Loader loader(std::tuple{Tensor::zeros({5})});
  const Checkpoint run = {{"epoch", epoch}, {"note", note}, {"rng", generator}, {"loader", loader}, {"offset", offset}};
  expect_error([&] { load(path, run); }, {"does not fit the run", "loader.sample_count is 9, and this loader needs 5",
                                          "offset has a number that u32 cannot hold"});
  EXPECT_EQ(epoch, 0);
  EXPECT_EQ(note, "old");
  EXPECT_EQ(generator.position().seed, 1);
  EXPECT_EQ(loader.position().seed, 0);
}

TEST(CheckpointRun, ReportsMissingParts) {
  const Scratch scratch;
  const std::string path = scratch.path("x.json");
  save(path, {{"epoch", 3}});
  int epoch = 0;
  double best = 1;
  std::string note;
  const Checkpoint run = {{"epoch", epoch}, {"best", best}, {"note", note}};
  expect_error([&] { load(path, run); }, {"missing from the file: best, note"});
  EXPECT_EQ(load(path, run, {.strict = false}).missing_keys, (std::vector<std::string>{"best", "note"}));
  EXPECT_EQ(epoch, 3);
  EXPECT_EQ(best, 1);
}

TEST(CheckpointRun, ExplainsMisuse) {
  const Scratch scratch;
  const std::string path = scratch.path("x.json");
  expect_error([&] { save(path, {{"a", 1}, {"a", 2}}); }, {"a and a clash"});
  expect_error([&] { save(path, {{"a", 1}, {"a.b", 2}}); }, {"a and a.b clash"});
  expect_error([&] { save(path, {{"", 1}}); }, {"cannot be named"});
  expect_error([&] { save(path, {{"kindling.modules", "x"}}); }, {"cannot be named"});
  expect_error(
      [&] {
        compile([&](const Tensor& x) {
          save(path, {{"rng", Generator()}});
          return x;
        })(Tensor::ones({}));
      },
      {"compile"});
  EXPECT_TRUE(scratch.names().empty());
  save(path, {{"epoch", 3}, {"note", "x"}});
  expect_error([&] { load(path, {{"epoch", 3}}); }, {"epoch is a constant or a temporary"});
  expect_error([&] { load(path, {{"note", "x"}}); }, {"note is a constant or a temporary"});
}

}  // namespace
}  // namespace kindling::test
