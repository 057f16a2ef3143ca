// A workload is a module with a `loss` and a static `batch` to call it on, and a row in the table at the end.

#include "workloads.hpp"

#include <memory>
#include <tuple>
#include <vector>

#include "kindling/kindling.hpp"

namespace kindling::bench {
namespace {

struct Tiny : nn::Module {
  nn::Linear first{2, 64};
  nn::Linear second{64, 64};
  nn::Linear head{64, 1};

  Tensor loss(const Tensor& x, const Tensor& y) const { return nn::mse_loss(head(tanh(second(tanh(first(x))))), y); }
  static auto batch(const TensorOptions& on) {
    return std::tuple{Tensor::randn({32, 2}, on), Tensor::randn({32, 1}, on)};
  }

  KINDLING_FIELDS(first, second, head)
};

struct Mlp : nn::Module {
  nn::Linear first{784, 256};
  nn::Linear second{256, 128};
  nn::Linear head{128, 10};

  Tensor loss(const Tensor& x, const IntTensor& y) const {
    return nn::cross_entropy(head(relu(second(relu(first(x))))), y);
  }
  static auto batch(const TensorOptions& on) {
    return std::tuple{Tensor::randn({128, 784}, on), IntTensor::randint(0, 10, {128}, on)};
  }

  KINDLING_FIELDS(first, second, head)
};

template <class Model, class Input, class Target>
Run start_training(const std::vector<std::tuple<Input, Target>>& batches, Device device, Mode mode) {
  const auto model = std::make_shared<Model>();
  model->to(device);
  const auto optimizer =
      std::make_shared<optim::AdamW>(model->parameters(), optim::AdamWOptions{.lr = 1e-3, .weight_decay = 0.01});

  const auto step = [model, optimizer](const Input& x, const Target& y) {
    Tensor loss = model->loss(x, y);
    optimizer->step(loss.backward());
    return loss;
  };
  const auto on_batches = [&](auto f) { return [=](int batch) { return std::apply(f, batches[batch]); }; };

  if (mode == Mode::eager) return {.step = on_batches(step), .plan = nullptr};
  const auto compiled = compile(step);
  return {.step = on_batches(compiled), .plan = [compiled] { return compiled.plan(); }};
}

template <class Model>
Start training(Device device) {
  std::vector<decltype(Model::batch({}))> batches(batch_count);
  for (auto& batch : batches) batch = Model::batch({.device = device});
  return [=](Mode mode) { return start_training<Model>(batches, device, mode); };
}

constexpr Workload table[] = {
    {"tiny", training<Tiny>},
    {"mlp", training<Mlp>},
};

}  // namespace

std::span<const Workload> workloads() { return table; }

}  // namespace kindling::bench
