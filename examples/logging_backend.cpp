// A backend of your own, stacked under Autodiff. It prints every op on its way to the hardware, those of the backward
// pass too.

#include <iostream>
#include <kindling/kindling.hpp>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

using namespace kindling;

namespace {

/// A `Decorator` forwards everything, so this overrides only what it wants to see.
class Logger : public Decorator {
 public:
  using Decorator::Decorator;

  std::string name() const override { return "logger(" + inner().name() + ")"; }

  Values run(const Op& op, std::span<const Value> inputs) override {
    Values outputs = inner().run(op, inputs);
    const std::scoped_lock lock(mutex_);  // Any thread may call a backend.
    std::cout << "  " << op.name();
    for (const Value& input : inputs) std::cout << ' ' << input.dtype << input.shape;
    std::cout << " ->";
    for (const Value& output : outputs) std::cout << ' ' << output.dtype << output.shape;
    std::cout << '\n';
    ++count_;
    return outputs;
  }

  int count() const {
    const std::scoped_lock lock(mutex_);
    return count_;
  }

 private:
  mutable std::mutex mutex_;
  int count_ = 0;
};

bool run(Device hardware) {
  const auto logger = std::make_shared<Logger>(hardware);
  const Device device = autodiff(Device(logger));
  std::cout << "on " << device << '\n';
  const Tensor x = Tensor::from({1, -2, 3, 4}, {2, 2}, {.device = device}).require_grad();
  const IntTensor flags = IntTensor::from({5, 3, 6, 1}, {.device = device});

  std::cout << "int and bool work passes straight through Autodiff:\n";
  const int ops_before = logger->count();
  const auto nodes_before = graph_stats().created;
  const BoolTensor keep = ((flags & 1) == 1).reshape({2, 2});
  const bool forwarded = logger->count() == ops_before + 3 && graph_stats().created == nodes_before;

  std::cout << "tracked float ops each add a node on the way:\n";
  const Tensor loss = where(keep, x * x, 0).sum();
  const bool tracked = logger->count() == ops_before + 6 && graph_stats().created == nodes_before + 3;

  std::cout << "the backward pass is made of ordinary ops:\n";
  const Tensor gradient = loss.backward().at(x);
  const bool saw_backward = logger->count() > ops_before + 6;

  std::cout << "gradient: " << gradient << '\n';
  return forwarded && tracked && saw_backward && gradient.to_vector() == std::vector<float>{2, -4, 0, 8};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && (argc != 3 || std::string_view(argv[1]) != "--device")) {
    std::cerr << "usage: " << argv[0] << " [--device cpu|cuda|cuda:N|best]\n";
    return 2;
  }
  return run(Device::parse(argc == 3 ? argv[2] : "best")) ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
