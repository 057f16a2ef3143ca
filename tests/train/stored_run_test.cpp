// What a release has saved of a run, every later one loads and goes on with. The fixtures never change.

#include <filesystem>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

const std::string version1 = "tests/train/fixtures/version1";

/// Has parameters, buffers and a tie.
struct Tied : nn::Module {
  explicit Tied(Device device) {
    head.weight.tie(hidden.weight);
    to(device);
  }

  Tensor operator()(const Tensor& x) const { return head(dropout(tanh(norm(hidden(x))))); }

  nn::Linear hidden{3, 3, {.bias = false}};
  nn::BatchNorm1d norm{3};
  nn::Dropout dropout{0.25};
  nn::Linear head{3, 3};
  KINDLING_FIELDS(hidden, norm, dropout, head)
};

data::Loader<Tensor, IntTensor> samples(Device device, bool shuffle) {
  const Tensor x = sin(Tensor::arange(0, 72)).reshape({24, 3});
  return data::Loader(std::tuple{x, x.argmax(1)}, {.batch_size = 8, .shuffle = shuffle, .device = device});
}

/// The fixture's two checkpoints are what `fit(folder, 2)` left, with seed 1.
struct FittedRun {
  FittedRun(Device device, std::uint64_t seed)
      : model((manual_seed(seed), device)), loader(samples(device, true)), validation(samples(device, false)) {}

  train::FitResult fit(const std::string& folder, int epochs) {
    const auto loss = [&](const Tensor& x, const IntTensor& y) {
      const Tensor scores = model(x);
      accuracy.update(scores, y);
      return nn::cross_entropy(scores, y);
    };
    return train::fit(model, optimizer, loader, loss,
                      {.epochs = epochs,
                       .validation = &validation,
                       .metrics = {accuracy},
                       .folder = folder,
                       .parts = {{"average", average}, {"plateau", plateau}},
                       .patience = 5,
                       .after_step = [&] { average.update(); },
                       .after_epoch = [&](train::EpochEnd& epoch) { plateau.step(epoch.reading("val_loss")); },
                       .output = nullptr});
  }

  Tied model;
  data::Loader<Tensor, IntTensor> loader, validation;
  optim::AdamW optimizer{model.parameters(), {.lr = 0.05}};
  optim::EMA average{model, {.decay = 0.5}};
  optim::ReduceLROnPlateau plateau{optimizer};
  train::Accuracy accuracy;
};

/// The parts that `FittedRun` lacks. The fixture `parts.json` was saved after one `step()`, with seed 1.
struct OtherParts {
  OtherParts(Device device, std::uint64_t seed) : model((manual_seed(seed), nn::Linear{3, 2})) { model.to(device); }

  void step() {
    const Tensor x = sin(Tensor::arange(0, 12, {.device = model.weight.device()})).reshape({4, 3});
    const auto loss = [&] { return pow(model(x) - 1, 2).mean(); };
    sgd.step(loss().backward());
    rmsprop.step(loss().backward());
    adagrad.step(loss().backward());
    muon.step(loss().backward());
    lbfgs.step(loss);
    stopping.step(++steps);
    confusion.update(model(x), IntTensor::from({0, 1, 1, 0}, {.device = x.device()}));
    note += "stepped ";
  }

  Checkpoint all() {
    return {{"model", model}, {"sgd", sgd},           {"rmsprop", rmsprop},     {"adagrad", adagrad}, {"muon", muon},
            {"lbfgs", lbfgs}, {"stopping", stopping}, {"confusion", confusion}, {"steps", steps},     {"note", note}};
  }

  nn::Linear model;
  optim::SGD sgd{model.parameters(), {.lr = 0.01, .momentum = 0.9}};
  optim::RMSprop rmsprop{model.parameters(), {.momentum = 0.5, .centered = true}};
  optim::Adagrad adagrad{model.parameters()};
  optim::Muon muon{{model.weight}};
  optim::LBFGS lbfgs{model.parameters(), {.lr = 0.1, .max_iter = 3, .history_size = 2}};
  train::EarlyStopping stopping{{.patience = 3}};
  train::ConfusionMatrix confusion{2};
  int steps = 0;
  std::string note;
};

/// Every tensor of `expected` must be in `actual`, which may have more.
void expect_holds(const TensorDict& actual, const TensorDict& expected, Tolerance tolerance) {
  for (const auto& [name, value] : expected) {
    SCOPED_TRACE(name);
    switch (kind_of(value.dtype)) {
      case Kind::floating: expect_same(actual.get<Tensor>(name), Tensor(value), tolerance); break;
      case Kind::integer: expect_same(actual.get<IntTensor>(name), IntTensor(value)); break;
      case Kind::boolean: expect_same(actual.get<BoolTensor>(name), BoolTensor(value)); break;
    }
  }
}

}  // namespace

AUTODIFF_TEST(StoredRun, OfVersionOneIsResumedByFit) {
  const Scratch scratch;
  std::filesystem::copy(version1, scratch.path("resumed"));
  const train::FitResult resumed = FittedRun(device, 2).fit(scratch.path("resumed"), 3);
  const train::FitResult whole = FittedRun(device, 1).fit(scratch.path("whole"), 3);

  const Tolerance rounding{1e-4, 1e-5};
  for (const auto& [name, steps, values] : whole.history.curves())
    expect_values(Tensor::from(resumed.history.at(name).values), values, rounding);
  expect_holds(read_tensors(scratch.path("resumed/last.safetensors")),
               read_tensors(scratch.path("whole/last.safetensors")), rounding);
}

AUTODIFF_TEST(StoredRun, OfVersionOneGivesItsBestWeights) {
  FittedRun run(device, 2);
  const Checkpoint best = {{"model", run.model}, {"average", run.average}};
  const TensorDict stored = read_tensors(version1 + "/best.safetensors");
  load(version1 + "/best.safetensors", best);
  expect_same(run.model.head.weight, stored.get("model.head.weight"), exactly);
  expect_same(run.average.state_dict().get("norm.running_var"), stored.get("average.module.norm.running_var"), exactly);
}

AUTODIFF_TEST(StoredRun, OfVersionOneKeepsEveryKindOfPart) {
  const Scratch scratch;
  OtherParts parts(device, 2);
  load(version1 + "/parts.json", parts.all());
  EXPECT_EQ(parts.steps, 1);
  EXPECT_EQ(parts.note, "stepped ");
  save(scratch.path("again.json"), parts.all());
  expect_holds(read_tensors(scratch.path("again.json")), read_tensors(version1 + "/parts.json"), exactly);
  parts.step();
  EXPECT_EQ(parts.confusion.compute().sum().item(), 8);
}

}  // namespace kindling::test
