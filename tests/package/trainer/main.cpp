// Trains a small convolutional network to tell rows from columns, saves it in the working folder and loads it again.
// A model file given as the argument, which another build of this program wrote, must classify as well.
#include <iostream>
#include <kindling/kindling.hpp>
#include <stdexcept>
#include <string>

using namespace kindling;

namespace {

struct Classifier : nn::Module {
  nn::Conv2d features{1, 8, 3};
  nn::Linear head{8 * 3 * 3, 2};
  Tensor operator()(const Tensor& x) const { return head(nn::max_pool2d(relu(features(x)), 2).flatten(1)); }
  KINDLING_FIELDS(features, head)
};

struct Batch {
  Tensor images;
  IntTensor labels;
};

Batch stripes(Dim count, Device device) {
  const TensorOptions options{.device = device};
  const IntTensor labels = IntTensor::randint(2, {count}, options);
  const Tensor rows = Tensor::randn({count, 1, 8, 1}, options);
  const Tensor images = where(labels.reshape({count, 1, 1, 1}) == 0, rows, rows.transpose(2, 3));
  return {images + 0.1 * randn_like(images), labels};
}

Classifier read_model(const std::string& path, Device device) {
  Classifier model;
  model.to(device);
  load(path, model);
  return model;
}

void require_accuracy(const std::string& name, const Classifier& model, const Batch& batch) {
  const double accuracy = (model(batch.images).argmax(1) == batch.labels).to_float().mean().item();
  std::cout << name << ": accuracy " << accuracy << '\n';
  if (!(accuracy >= 0.95)) throw std::runtime_error(name + " has not learnt");
}

}  // namespace

int main(int argc, char** argv) try {
  manual_seed(1);
  set_num_threads(2);
  const Device device = autodiff(Device::best());
  Classifier model;
  model.to(device);
  optim::AdamW optimizer(model.parameters(), {.lr = 0.02});

  const auto eager_step = [&](const Tensor& images, const IntTensor& labels) {
    Tensor loss = nn::cross_entropy(model(images), labels);
    optimizer.step(loss.backward());
    return loss;
  };
  auto compiled_step = compile(eager_step);
  for (int step = 0; step < 30; ++step) {
    const Batch first = stripes(32, device);
    eager_step(first.images, first.labels);
    const Batch second = stripes(32, device);
    compiled_step(second.images, second.labels);
  }
  const Batch unseen = stripes(512, device);
  require_accuracy("the trained model", model, unseen);

  for (const std::string path : {"model.safetensors", "model.json", "model.npz"}) {
    save(path, model);
    const Classifier loaded = read_model(path, device);
    if (!equal(loaded(unseen.images), model(unseen.images))) throw std::runtime_error(path + " predicts differently");
  }
  if (argc > 1) require_accuracy(argv[1], read_model(argv[1], device), unseen);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
