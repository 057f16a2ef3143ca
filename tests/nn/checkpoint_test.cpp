#include "kindling/checkpoint.hpp"

#include "kindling/compile.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/ops.hpp"
#include "kindling/tensor_files.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using Names = std::vector<std::string>;

struct SavedNet : nn::Module {
  explicit SavedNet(int classes = 2) : head(3, classes) {}

  nn::Linear body{2, 3};
  nn::Linear head;
  State<IntTensor> seen{IntTensor::randint(0, 1000, {}, {.dtype = DType::i32})};
  State<BoolTensor> mask{BoolTensor::rand({32})};
  KINDLING_FIELDS(body, head, seen, mask)
};

struct SavedPair : nn::Module {
  explicit SavedPair(bool tied) {
    if (tied) second.tie(first);
  }

  Parameter first{Tensor::rand({2})};
  Parameter second{Tensor::rand({2})};
  KINDLING_FIELDS(first, second)
};

void expect_state(const nn::Module& model, const TensorDict& expected) {
  const TensorDict actual = model.state_dict();
  ASSERT_EQ(actual.names(), expected.names());
  for (const auto& [name, tensor] : expected) {
    SCOPED_TRACE(name);
    expect_same(Tensor(detail::cast(actual.at(name), DType::f64)), Tensor(detail::cast(tensor, DType::f64)), exactly);
  }
}

BACKEND_TEST(Checkpoint, RestoresEveryCellInPlace) {
  const Scratch scratch;
  for (const char* name : {"net.safetensors", "net.json", "net.npz"}) {
    SavedNet original;
    original.to(device);
    save(scratch.path(name), original);
    EXPECT_EQ(read_tensors(scratch.path(name)).names(),
              (Names{"body.weight", "body.bias", "head.weight", "head.bias", "seen", "mask"}));

    SavedNet on_cpu;
    load(scratch.path(name), on_cpu);
    expect_state(on_cpu, original.state_dict());
    save(scratch.path(name), on_cpu);

    SavedNet wider;
    wider.to(device);
    wider.to(DType::f64);
    const Parameter handle = wider.head.weight;
    load(scratch.path(name), wider);
    expect_state(wider, original.state_dict());
    EXPECT_TRUE(handle.is(wider.head.weight));
    EXPECT_EQ(handle.device(), device);
    EXPECT_EQ(handle.dtype(), DType::f64);
  }
}

BACKEND_TEST(Checkpoint, AStateDictIsASnapshot) {
  SavedPair model(false);
  model.to(device);
  model.first.assign(floats({1, 2}));
  const TensorDict best = model.state_dict();
  model.first.assign(floats({3, 4}));
  model.load_state_dict(best);
  expect_values(model.first.value(), {1, 2});
  model.first.assign(floats({5, 6}));
  expect_values(best.get("first"), {1, 2});
}

BACKEND_TEST(Checkpoint, ModelsLoadedFromOneDictStayIndependent) {
  std::vector<float> borrowed = {1, 2};
  TensorDict dict;
  dict.set("first", Tensor::borrow(borrowed));
  dict.set("second", floats({3, 4}));
  SavedPair online(false);
  SavedPair target(false);
  for (SavedPair* model : {&online, &target}) {
    model->to(device);
    model->load_state_dict(dict);
  }
  dict = {};
  borrowed[0] = 9;
  compile([&](const Tensor& x) { online.second.assign(online.second + x); })(floats({1, 1}));
  expect_values(online.second.value(), {4, 5});
  expect_values(target.second.value(), {3, 4});
  expect_values(target.first.value(), {1, 2});
}

BACKEND_TEST(Checkpoint, CopiesBetweenModelsInsideCompile) {
  SavedPair online(false);
  SavedPair target(false);
  online.to(device);
  target.to(device);
  const auto copy = compile([&] { target.load_state_dict(online.state_dict()); });
  for (int call = 0; call < 3; ++call) {
    online.first.assign(floats({call, 1}));
    copy();
    expect_state(target, online.state_dict());
  }
}

BACKEND_TEST(Checkpoint, KeepsTies) {
  const Scratch scratch;
  const SavedPair original(true);
  save(scratch.path("x.json"), original);
  SavedPair tied(true);
  SavedPair untied(false);
  tied.to(device);
  load(scratch.path("x.json"), tied);
  load(scratch.path("x.json"), untied);
  EXPECT_TRUE(tied.first.is(tied.second));
  expect_state(tied, original.state_dict());
  expect_state(untied, original.state_dict());
}

BACKEND_TEST(Checkpoint, WritesOneParameterByItself) {
  const Scratch scratch;
  const Parameter weight(floats({1, 2}));
  write_tensor(scratch.path("weight.npy"), weight);
  expect_values(read_tensor(scratch.path("weight.npy")), {1, 2}, exactly);
}

TEST(Checkpoint, ATiedCellNeedsOneNameAndOneValue) {
  SavedPair model(true);
  TensorDict dict;
  dict.set("second", Tensor::from({1, 2}));
  EXPECT_EQ(model.load_state_dict(dict).missing_keys, Names{});
  expect_values(model.first.value(), {1, 2});
  dict.set("first", Tensor::from({1, 3}));
  expect_error([&] { model.load_state_dict(dict); }, {"first and second are tied in the model but differ in the dict"});
}

TEST(Checkpoint, AMismatchListsEverythingAndChangesNothing) {
  const Scratch scratch;
  TensorDict dict = SavedNet(5).state_dict();
  dict.erase("body.bias");
  dict.set("extra\n", Tensor::zeros({}));
  dict.set("seen", IntTensor::full({}, std::int64_t{1} << 40));
  dict.set("mask", Tensor::zeros({32}));
  write_tensors(scratch.path("x.json"), dict);

  SavedNet model;
  const TensorDict before = model.state_dict();
  expect_error([&] { load(scratch.path("x.json"), model); },
               {"load: ", "x.json does not fit the model:", "head.weight is [5, 3] in the file and [2, 3] in the model",
                "head.bias is [5]", "seen has a number that i32 cannot hold", "mask is f32 in the file and bool",
                "missing from the file: body.bias", "not in the model: extra\\n"});
  expect_error([&] { load(scratch.path("x.json"), model, {.strict = false}); }, {"head.weight is [5, 3]"});
  expect_state(model, before);
}

TEST(Checkpoint, ADamagedFileChangesNothing) {
  const Scratch scratch;
  save(scratch.path("x.safetensors"), SavedNet());
  std::string contents = contents_of(scratch.path("x.safetensors"));
  contents.back() ^= 1;
  const std::string path = scratch.write("x.safetensors", contents);
  SavedNet model;
  const TensorDict before = model.state_dict();
  expect_error([&] { load(path, model); }, {"load: cannot read", "checksum"});
  expect_state(model, before);
  load(path, model, {.verify_checksum = false});
  expect_state(model, read_tensors(path, {.verify_checksum = false}));
}

TEST(Checkpoint, RenamesAndLoadsInPartForFineTuning) {
  const SavedNet pretrained(5);
  TensorDict dict;
  for (const auto& [name, tensor] : pretrained.state_dict()) dict.set("module." + name, tensor);
  dict.set("module.extra", Tensor::zeros({}));

  SavedNet model;
  const Tensor fresh_head = model.head.weight;
  const auto rename = [](const std::string& name) { return name.starts_with("module.head") ? "" : name.substr(7); };
  const LoadResult result = model.load_state_dict(dict, {.strict = false, .rename = rename});
  EXPECT_EQ(result.missing_keys, (Names{"head.weight", "head.bias"}));
  EXPECT_EQ(result.unexpected_keys, Names{"extra"});
  expect_same(model.body.weight.value(), pretrained.body.weight.value(), exactly);
  expect_same(model.head.weight.value(), fresh_head, exactly);
  expect_error([&] { model.load_state_dict(dict, {.rename = [](const std::string&) { return "same"; }}); },
               {"module.body.bias the name same, which is taken"});
}

TEST(Checkpoint, FindsTheModelInAWholeRun) {
  const Scratch scratch;
  const std::string path = scratch.path("run.safetensors");
  const SavedNet first;
  const SavedNet second;
  SavedNet model;
  save(path, {{"net", first}, {"network", 3}});
  load(path, model);
  expect_state(model, first.state_dict());
  save(path, {{"average", first}, {"model", second}});
  load(path, model);
  expect_state(model, second.state_dict());
  load(path, {{"average", model}});
  expect_state(model, first.state_dict());

  save(path, {{"actor", first}, {"critic", second}});
  expect_error([&] { load(path, model); }, {"actor,critic", "load(path, {{\"actor\", model}})"});
  save(path, {{"epoch", 3}});
  expect_error([&] { load(path, model); }, {"none of them is a module"});
}

/// Convolution, batch norm, ReLU and a linear layer, with PyTorch's names.
struct ForeignNet : nn::Module {
  struct Convolution : nn::Module {
    Parameter weight{Tensor::zeros({4, 3, 3, 3})};
    Parameter bias{Tensor::zeros({4})};
    KINDLING_FIELDS(weight, bias)
  } conv1;
  struct Norm : nn::Module {
    Parameter weight{Tensor::zeros({4})};
    Parameter bias{Tensor::ones({4})};
    State<Tensor> running_mean{Tensor::zeros({4})};
    State<Tensor> running_var{Tensor::ones({4})};
    State<IntTensor> num_batches_tracked{IntTensor::zeros({})};
    KINDLING_FIELDS(weight, bias, running_mean, running_var, num_batches_tracked)
  } norm1;
  nn::Linear fc1{256, 16};
  KINDLING_FIELDS(conv1, norm1, fc1)

  /// The output for a [3, 8, 8] image of ones, where convolving adds up the taps that miss the padding.
  Tensor on_ones() const {
    Tensor inside = Tensor::from({0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0}, {8, 3});
    inside = inside.to_device(conv1.weight.device());
    const Tensor convolved = matmul(matmul(inside, conv1.weight.sum(1)), inside.transpose());
    const Tensor by_channel = convolved.reshape({4, 64}).transpose() + conv1.bias;
    const Tensor normal = (by_channel - norm1.running_mean.value()) / sqrt(norm1.running_var.value() + 1e-5);
    return fc1(relu(normal * norm1.weight + norm1.bias).transpose().reshape({1, 256}));
  }
};

BACKEND_TEST(Checkpoint, LoadsAPyTorchStateDict) {
  const std::string path = foreign_file("safetensors/burn/multi_layer.safetensors");
  if (path.empty()) GTEST_SKIP() << no_foreign_files;
  ForeignNet model;
  model.to(device);
  load(path, model);
  EXPECT_EQ(model.norm1.num_batches_tracked.value().item(), 1);
  expect_values(model.on_ones(),
                {0.0497156, -0.1684973, 0.0518285, -0.1803268, 0.2313837, 0.0504187, 0.1300591, -0.3220293, -0.0791569,
                 -0.0323246, -0.1979029, -0.1747653, -0.1962759, -0.2175769, -0.3137644, 0.0837784});
}

}  // namespace
}  // namespace kindling::test
