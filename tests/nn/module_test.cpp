#include "kindling/nn/module.hpp"

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/optim/sgd.hpp"
#include "support/backends.hpp"
#include "support/concurrently.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

using Names = std::vector<std::string>;

Names parameter_names(const nn::Module& module) {
  Names names;
  for (const Parameter& parameter : module.parameters()) names.push_back(parameter.name());
  return names;
}

Names state_names(const nn::Module& module) {
  Names names;
  for (const auto& [name, state] : module.named_states()) names.push_back(name);
  return names;
}

struct Scale : nn::Module {
  Parameter gain = Tensor::ones({2});
  KINDLING_FIELDS(gain)
};

struct ScaleAndShift : Scale {
  Parameter shift = Tensor::zeros({2});
  KINDLING_DERIVED_FIELDS(Scale, shift)
};

struct Everything : nn::Module {
  Everything() {
    grid.resize(2);
    grid[1].resize(2);
    mixed.push_back(std::make_unique<ScaleAndShift>());
    mixed.push_back(nullptr);
    mixed.push_back(std::make_unique<nn::Dropout>());
    mixed.push_back(std::make_unique<Scale>());
  }

  Parameter plain = Tensor::ones({2});
  Parameter undefined;
  State<Tensor> average = Tensor::zeros({2});
  State<IntTensor> count = IntTensor::zeros({}, {.dtype = DType::i32});
  State<BoolTensor> mask = BoolTensor::ones({2});
  Scale child;
  std::vector<Parameter> list{Tensor::ones({1}), Tensor::ones({3})};
  std::vector<std::vector<Scale>> grid;
  std::array<State<IntTensor>, 1> array{IntTensor::zeros({1})};
  std::optional<Scale> present{std::in_place};
  std::optional<Scale> absent;
  std::shared_ptr<Scale> shared = std::make_shared<Scale>();
  std::vector<std::unique_ptr<nn::Module>> mixed;
  Parameter unlisted = Tensor::ones({2});
  KINDLING_FIELDS(plain, undefined, average, count, mask, child, list, grid, array, present, absent, shared, mixed)
};

struct Tied : nn::Module {
  Tied() { decoder.weight.tie(encoder.weight); }

  nn::Linear encoder{2, 2, {.bias = false}};
  nn::Linear decoder{2, 2};
  KINDLING_FIELDS(encoder, decoder)
};

struct WithoutTheMacro : nn::Module {
  nn::Linear layer{1, 1};
};

static_assert(std::is_abstract_v<WithoutTheMacro>);
static_assert(detail::is_field<std::vector<std::optional<State<IntTensor>>>>());
static_assert(!detail::is_field<Tensor>() && !detail::is_field<IntTensor>(), "it would be neither moved nor saved");
static_assert(!detail::is_field<std::vector<Tensor>>() && !detail::is_field<std::optional<Tensor>>());
static_assert(!std::is_copy_constructible_v<Scale> && !std::is_copy_assignable_v<Scale>);
static_assert(!std::is_copy_constructible_v<nn::Linear> && !std::is_copy_constructible_v<nn::Dropout>);
static_assert(std::is_nothrow_move_constructible_v<nn::Linear> && std::is_move_assignable_v<nn::Linear>);
static_assert(!std::is_assignable_v<Parameter&, Tensor> && !std::is_assignable_v<Parameter&, const Tensor&>);
static_assert(!std::is_assignable_v<State<Tensor>&, Tensor> && !std::is_assignable_v<State<IntTensor>&, IntTensor>);
static_assert(!std::is_constructible_v<Parameter, IntTensor> && !std::is_constructible_v<State<IntTensor>, Tensor>);
static_assert(!std::is_constructible_v<nn::Linear, bool, int> && std::is_constructible_v<nn::Linear, std::size_t, int>);

template <class T>
concept CanAddInPlace = requires(T w, Tensor t) { w += t; };
static_assert(CanAddInPlace<Tensor> && !CanAddInPlace<Parameter>);

}  // namespace

TEST(Module, NamesFieldsOfEverySort) {
  const Everything module;
  EXPECT_EQ(parameter_names(module),
            (Names{"plain", "child.gain", "list.0", "list.1", "grid.1.0.gain", "grid.1.1.gain", "present.gain",
                   "shared.gain", "mixed.0.gain", "mixed.0.shift", "mixed.3.gain"}));
  EXPECT_EQ(state_names(module), (Names{"plain", "average", "count", "mask", "child.gain", "list.0", "list.1",
                                        "grid.1.0.gain", "grid.1.1.gain", "array.0", "present.gain", "shared.gain",
                                        "mixed.0.gain", "mixed.0.shift", "mixed.3.gain"}));
  EXPECT_TRUE(module.parameters()[3].is(module.list[1]));
  EXPECT_EQ(parameter_names(module.child), Names{"gain"});
  EXPECT_TRUE(nn::Dropout().parameters().empty());
}

TEST(Module, MayKeepItsFieldsPrivate) {
  class Private : public nn::Module {
    Scale scale_;
    KINDLING_FIELDS(scale_)
  };
  EXPECT_EQ(Private().parameters().size(), 1U);
}

TEST(Module, DerivedTwiceKeepsEveryBasesFields) {
  struct Third : ScaleAndShift {
    Scale extra;
    KINDLING_DERIVED_FIELDS(ScaleAndShift, extra)
  };
  EXPECT_EQ(parameter_names(Third()), (Names{"gain", "shift", "extra.gain"}));
}

BACKEND_TEST(Module, MovesAndConvertsEveryCellInPlace) {
  Everything module;
  const Parameter handle = module.child.gain;
  module.to(device);
  module.to(DType::f64);
  for (const auto& [name, state] : module.named_states()) EXPECT_EQ(state.device(), device) << name;
  for (const Parameter& p : module.parameters()) {
    EXPECT_EQ(p.dtype(), DType::f64) << p.name();
    EXPECT_EQ(p.requires_grad(), device.is_autodiff()) << p.name();
  }
  EXPECT_EQ(module.average.dtype(), DType::f64);
  EXPECT_EQ(module.count.dtype(), DType::i32);
  EXPECT_EQ(module.unlisted.dtype(), DType::f32);
  EXPECT_TRUE(handle.is(module.child.gain));
  expect_same(handle, floats({1, 1}, {2}, DType::f64));
  expect_values(module.mask.value(), {true, true});
  expect_error([&] { module.to(DType::i32); }, {"i32"});
}

TEST(Module, PassesItsModeDown) {
  Everything module;
  const std::vector<const nn::Module*> all{&module, &module.child, &module.grid[1][1], module.shared.get(),
                                           module.mixed[2].get()};
  for (const nn::Module* part : all) EXPECT_TRUE(part->is_training());
  module.eval();
  for (const nn::Module* part : all) EXPECT_FALSE(part->is_training());
  module.child.train();
  EXPECT_TRUE(module.child.is_training());
  EXPECT_FALSE(module.is_training());
  module.train();
  for (const nn::Module* part : all) EXPECT_TRUE(part->is_training());
}

AUTODIFF_TEST(Module, FreezesAllUnderItWhereverItMoves) {
  Mlp model(Device::cpu());
  model.hidden.freeze();
  model.to(device);
  const Tensor x = Batch(device, 2).x;
  const Gradients gradients = model(x).sum().backward();
  EXPECT_EQ(gradients.size(), 2U);
  EXPECT_TRUE(gradients.contains(model.head.weight));
  EXPECT_EQ(model.parameters().size(), 4U);
  model.freeze();
  EXPECT_FALSE(model(x).requires_grad());
  model.unfreeze();
  EXPECT_EQ(model(x).sum().backward().size(), 4U);
}

AUTODIFF_TEST(Module, TiesShareOneCellAndOneGradient) {
  Tied model;
  model.to(device);
  model.to(DType::f64);
  EXPECT_TRUE(model.decoder.weight.is(model.encoder.weight));
  EXPECT_EQ(parameter_names(model), (Names{"encoder.weight", "decoder.bias"}));
  EXPECT_EQ(state_names(model), (Names{"encoder.weight", "decoder.weight", "decoder.bias"}));

  model.encoder.weight.assign(floats({1, 2, 3, 4}, {2, 2}));
  const Gradients gradients = model.decoder(model.encoder(floats({1, 0}, {2}, DType::f64))).sum().backward();
  expect_values(gradients.at(model.decoder.weight), {5, 3, 7, 3});
  optim::SGD(model.parameters(), {.lr = 1}).step(gradients);
  expect_values(model.decoder.weight, {-4, -1, -4, 1});

  expect_error([&] { model.decoder.weight.tie(Parameter(Tensor::ones({3}))); }, {"tie", "[2, 2]", "[3]"});
}

TEST(Module, ListsASharedChildOnce) {
  struct Twice : nn::Module {
    std::shared_ptr<Scale> first = std::make_shared<Scale>();
    std::shared_ptr<Scale> second = first;
    KINDLING_FIELDS(first, second)
  };
  EXPECT_EQ(parameter_names(Twice()), Names{"first.gain"});
}

TEST(Module, KeepsItsCellsAndModeWhenMoved) {
  Mlp source(Device::cpu());
  source.eval();
  const Parameter weight = source.head.weight;
  Mlp constructed = std::move(source);
  Mlp assigned(Device::cpu());
  assigned = std::move(constructed);
  EXPECT_TRUE(assigned.head.weight.is(weight));
  EXPECT_FALSE(assigned.is_training() || assigned.dropout.is_training());
}

BACKEND_TEST(Module, ThatIsReplacedIsNoticedByACompiledFunction) {
  Mlp model(device);
  const auto predict = compile(std::ref(model));
  const Tensor x = Batch(device, 2).x;
  predict(x);
  model.head = nn::Linear(10, 5);
  model.to(device);
  expect_error([&] { predict(x); }, {"linear", "changed"});
}

BACKEND_TEST(Parameter, WorksWhereverATensorDoes) {
  const Parameter w = floats({1, 2, 3, 4}, {2, 2});
  expect_values(2 * w - w / w, {1, 3, 5, 7});
  expect_values(matmul(w, w.transpose())[0], {5, 11});
  expect_values(cat({w, -w}).sum(1), {3, 7, -3, -7});
  expect_values(where(w > 2, w, zeros_like(w)), {0, 0, 3, 4});
  expect_values(w.argmax(1), {1, 1});
  EXPECT_EQ(w.size(0), 2);
  EXPECT_EQ(to_string(w), to_string(w.value()));
}

BACKEND_TEST(Parameter, AssignKeepsDeviceDtypeShapeAndEarlierReads) {
  const Parameter w = floats({1, 2});
  const Tensor earlier = w;
  w.named("copy").assign(Tensor::from({3, 4}, {2}, {.dtype = DType::f64}));
  expect_error([&] { w.assign(floats({5})); }, {"assign", "[1]", "[2]"});
  expect_same(w, floats({3, 4}));
  EXPECT_EQ(w.device(), device);
  expect_values(earlier, {1, 2});
  expect_error([] { Parameter().value(); }, {"State"});
}

BACKEND_TEST(Threads, RunOneConstModule) {
  const Mlp model(device);
  const Tensor x = Batch(device, 16).x;
  const Tensor expected = model(x);
  concurrently(4, [&](int /*thread*/) {
    for (int call = 0; call < 25; ++call) expect_same(model(x), expected, exactly);
  });
}

}  // namespace kindling::test
