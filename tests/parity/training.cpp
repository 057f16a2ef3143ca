#include "training.hpp"

#include "kindling/compile.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"

namespace kindling::parity {

Training::Training(Setting setting) : Trial(std::move(setting)) { load(model); }

Tensor Training::loss(const Tensor& x, const Tensor& y) const {
  return nn::mse_loss(model.head(tanh(model.hidden(x))), y);
}

void Training::train(optim::Optimizer& optimizer) {
  std::function step = [&](const Tensor& x, const Tensor& y) {
    const Tensor error = loss(x, y);
    optimizer.step(adjust(error.backward()));
    return error.detach();
  };
  if (is_compiled()) step = compile(step);
  follow(optimizer, step);
}

void Training::follow(const optim::Optimizer& optimizer,
                      const std::function<Tensor(const Tensor&, const Tensor&)>& step) {
  const TensorDict start = model.state_dict();
  std::map<std::string, std::vector<Tensor>> series;
  for (int i = 0; i < floats(0).size(0); ++i) {
    series["lr"].push_back(Tensor::full({}, optimizer.lr(), {.dtype = DType::f64}));
    series["loss"].push_back(step(floats(0)[i], floats(1)[i]));
    after(series["loss"].back().item());
    for (const Parameter& p : model.parameters()) series["moved." + p.name()].push_back(p - start.get(p.name()));
  }
  for (const auto& [name, values] : series) results.set(name, stack(values));
}

}  // namespace kindling::parity
