#include <kindling/kindling.hpp>
using namespace kindling;

struct Mlp : nn::Module {
  nn::Linear hidden{784, 256};
  nn::Linear head{256, 10};
  Tensor operator()(const Tensor& x) const { return head(relu(hidden(x))); }
  KINDLING_FIELDS(hidden, head)
};

int main() {
  manual_seed(1);
  Device device = autodiff(Device::best());  // CUDA if there is one, else the CPU
  Mlp model;
  model.to(device);
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-3});

  auto step = compile([&](const Tensor& x, const IntTensor& y) {  // optional: the bare lambda works too
    Tensor loss = nn::cross_entropy(model(x), y);
    optimizer.step(loss.backward());
    return loss;
  });

  Tensor images = data::read_idx("images.gz").to_float().reshape({-1, 784}) / 255;
  IntTensor labels = data::read_idx("labels.gz");
  data::Loader loader(std::tuple{images, labels}, {.batch_size = 128, .shuffle = true, .device = device});
  for (auto [x, y] : loader) step(x, y);

  save("mlp.safetensors", model);  // or "mlp.json"
}
