// `kindling-bench-fit [DEVICE [accuracy]]` times `train::fit` on `mlp`, with a shuffling loader over 60,000 samples,
// against the bare compiled step on eight batches. It prints a line of JSON.

#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <vector>

#include "kindling/kindling.hpp"
#include "mlp.hpp"

namespace kindling::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Loader = data::Loader<Tensor, IntTensor>;

double median(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return numbers[numbers.size() / 2];
}

struct Trainee {
  explicit Trainee(Device device) { model.to(device); }

  Mlp model{Scale{}};
  optim::AdamW optimizer{model.parameters(), {.lr = 1e-3, .weight_decay = 0.01}};
};

/// As many bare steps follow each epoch of `fit`, so that a drift in the machine's speed touches both alike. The first
/// round, in which both are recorded, does not count.
void compare(Device device, bool with_accuracy) {
  allow_tf32(device.is_cuda());
  Loader loader(labelled({60'000, 784}, {.device = device}), {.batch_size = 128, .shuffle = true});
  Trainee bare(device);
  std::vector<Loader::Batch> batches(batch_count);
  for (Loader::Batch& batch : batches) batch = Mlp::batch({}, {.device = device});
  const auto step = compile([&](const Tensor& x, const IntTensor& y) {
    Tensor loss = bare.model.loss(x, y);
    bare.optimizer.step(loss.backward());
    return loss;
  });

  std::vector<double> fit_us;
  std::vector<double> bare_us;
  std::vector<double> ratios;
  auto started = Clock::now();
  const auto lap = [&] {
    device.synchronize();
    const auto before = std::exchange(started, Clock::now());
    return std::chrono::duration<double, std::micro>(started - before).count() / static_cast<double>(loader.size());
  };
  const auto time_both = [&](const train::EpochEnd& epoch) {
    const double fitting = lap();
    for (std::int64_t i = 0; i < loader.size(); ++i) std::apply(step, batches[i % batch_count]);
    const double stepping = lap();
    if (epoch.number() == 1) return;
    fit_us.push_back(fitting);
    bare_us.push_back(stepping);
    ratios.push_back(fitting / stepping);
  };

  Trainee fitted(device);
  train::Accuracy accuracy;
  const auto loss = [&](const Tensor& x, const IntTensor& y) {
    const Tensor scores = fitted.model(x);
    Tensor value = nn::cross_entropy(scores, y);
    if (with_accuracy) accuracy.update(scores, y);
    return value;
  };
  train::fit(fitted.model, fitted.optimizer, loader, loss,
             {.epochs = 12,
              .metrics = with_accuracy ? train::Metrics{accuracy} : train::Metrics{},
              .after_epoch = time_both,
              .output = stderr});
  std::cout << R"({"device": ")" << device.hardware() << R"(", "metrics": ")" << (with_accuracy ? "accuracy" : "loss")
            << R"(", "bare_us": )" << median(bare_us) << R"(, "fit_us": )" << median(fit_us) << R"(, "ratio": )"
            << median(ratios) << "}\n";
}

}  // namespace
}  // namespace kindling::bench

int main(int argc, char** argv) try {
  using namespace kindling;
  if (argc > 3 || (argc == 3 && std::string_view(argv[2]) != "accuracy")) throw Error("takes [DEVICE [accuracy]]");
  bench::compare(autodiff(Device::parse(argc > 1 ? argv[1] : "cpu")), argc == 3);
} catch (const std::exception& error) {
  std::cerr << "kindling-bench-fit: " << error.what() << '\n';
  return 1;
}
