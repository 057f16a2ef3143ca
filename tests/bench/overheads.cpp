// kindling-bench-overheads times ops on 8 elements, and prints a line of JSON with the nanoseconds that each takes.

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <iostream>

#include "kindling/autodiff.hpp"
#include "kindling/gradients.hpp"
#include "kindling/ops.hpp"

namespace kindling::bench {
namespace {

constexpr int chain_length = 100;

/// The median time of one link, where `chain` runs `chain_length` of them.
template <class Chain>
double nanoseconds(const Chain& chain) {
  constexpr int repeats = 300;
  std::array<double, 15> blocks{};
  for (double& block : blocks) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) chain();
    block = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(blocks);
  return blocks[blocks.size() / 2] / (repeats * chain_length);
}

template <class T>
double untracked_op(Device device) {
  const T x = T::ones({8}, {.device = device});
  return nanoseconds([&] {
    T sum = x;
    for (int i = 0; i < chain_length; ++i) sum = sum + x;
  });
}

double tracked_op() {
  const Tensor factor = Tensor::ones({8}, {.device = autodiff(Device::cpu())});
  const Tensor x = factor.require_grad();
  return nanoseconds([&] {
    Tensor product = x;
    for (int i = 0; i < chain_length; ++i) product = product * factor;
    product.sum().backward();
  });
}

}  // namespace
}  // namespace kindling::bench

int main() try {
  using namespace kindling;
  std::cout << R"({"float_ns": )" << bench::untracked_op<Tensor>(Device::cpu()) << R"(, "int_ns": )"
            << bench::untracked_op<IntTensor>(Device::cpu()) << R"(, "int_through_autodiff_ns": )"
            << bench::untracked_op<IntTensor>(autodiff(Device::cpu())) << R"(, "tracked_ns": )" << bench::tracked_op()
            << "}\n";
} catch (const std::exception& error) {
  std::cerr << "kindling-bench-overheads: " << error.what() << '\n';
  return 1;
}
