// Trains, saves and loads before `main`, after it, and on threads that are ending. It is no GoogleTest program, since
// that framework does not live long enough.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>

#include "kindling/kindling.hpp"

namespace {

using namespace kindling;

void require(bool holds, const char* when, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s: %s\n", when, what);
  std::_Exit(1);
}

/// Its tensors are large enough for the thread pool.
class Trainer {
 public:
  explicit Trainer(Device hardware = Device::cpu()) : device_(autodiff(hardware)) { model_.to(device_); }

  Device hardware() const { return device_.hardware(); }

  void check(const char* when) {
    const double before = step_(inputs_).item();
    std::ignore = eager_step(inputs_);
    require(step_(inputs_).item() < before, when, "the loss did not fall");

    const std::string path =
        std::filesystem::temp_directory_path() / ("kindling-" + std::to_string(getpid()) + ".json");
    nn::Linear copy{256, 8};
    save(path, model_);
    load(path, copy);
    std::filesystem::remove(path);
    require(equal(copy.weight, model_.weight.to_device(Device::cpu())), when, "the weights came back changed");
    std::printf("%s\n", when);
  }

 private:
  Tensor eager_step(const Tensor& x) {
    const Tensor loss = square(model_(tanh(x))).mean();
    optimizer_.step(loss.backward());
    return loss.detach();
  }

  Device device_;
  Tensor inputs_ = Tensor::randn({512, 256}, {.device = device_});
  nn::Linear model_{256, 8};
  optim::AdamW optimizer_{model_.parameters()};
  std::function<Tensor(const Tensor&)> step_ = compile([this](const Tensor& x) { return eager_step(x); });
};

/// Checks one trainer that it has kept, and a new one, as it is destroyed.
struct AtTheEnd {
  explicit AtTheEnd(const char* when) : when(when) {}
  AtTheEnd(const AtTheEnd&) = delete;
  AtTheEnd& operator=(const AtTheEnd&) = delete;
  ~AtTheEnd() {  // NOLINT(bugprone-exception-escape): an exception is to end the test
    kept->check(when);
    Trainer(kept->hardware()).check(when);
  }

  const char* when;
  std::optional<Trainer> kept;
};

// Made before Kindling is first used, and so destroyed after anything that Kindling or a library under it has made.
AtTheEnd last_of_all("in the last static destructor");

// Its tensors and its compiled step are let go of after the CUDA runtime has ended.
std::optional<Trainer> outlives_the_gpu;

const bool trained_before_main = [] {
  last_of_all.kept.emplace().check("in a static initialiser");
  return true;
}();

}  // namespace

int main() {
  static AtTheEnd first("in the first static destructor");
  first.kept.emplace().check("in main");
  outlives_the_gpu.emplace(Device::best()).check("on the best device");

  Tensor x;
  Tensor y;
  std::thread([&] {
    thread_local AtTheEnd ending("in a thread's destructor");
    ending.kept.emplace(Device::best()).check("on a thread");
    x = Tensor::from({1, 2}, {.device = autodiff(Device::cpu())}).require_grad();
    y = (x * x).sum();
  }).join();
  require(y.backward().at(x).to_vector() == std::vector<float>{2, 4}, "after a thread", "its graph did not outlive it");
  return trained_before_main ? 0 : 1;
}
