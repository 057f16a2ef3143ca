// kindling-bench-overheads prints a line of JSON: the nanoseconds that ops on 8 elements take, the share of a core that
// an idle program uses, and the multiply-adds that a core can do in a second.

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <exception>
#include <iostream>
#include <thread>

#include "fma_peak.hpp"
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

/// After an op that has woken the pool.
double idle_share() {
  constexpr std::chrono::duration<double> rest(0.5);
  Tensor::ones({1 << 20}).sum();
  std::this_thread::sleep_for(std::chrono::milliseconds(10));  // A running thread's time is booked late.
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(rest);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / rest.count();
}

}  // namespace
}  // namespace kindling::bench

int main() try {
  using namespace kindling;
  std::cout << R"({"float_ns": )" << bench::untracked_op<Tensor>(Device::cpu()) << R"(, "int_ns": )"
            << bench::untracked_op<IntTensor>(Device::cpu()) << R"(, "int_through_autodiff_ns": )"
            << bench::untracked_op<IntTensor>(autodiff(Device::cpu())) << R"(, "tracked_ns": )" << bench::tracked_op()
            << R"(, "idle_share": )" << bench::idle_share() << R"(, "peak_multiply_adds": )"
            << bench::peak_multiply_adds() << "}\n";
} catch (const std::exception& error) {
  std::cerr << "kindling-bench-overheads: " << error.what() << '\n';
  return 1;
}
