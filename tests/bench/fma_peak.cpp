#include "fma_peak.hpp"

#include <algorithm>
#include <chrono>

#include "kindling/threads.hpp"

namespace kindling::bench {
namespace {

/// Enough independent sums to hide the latency of an instruction, and few enough for the registers.
constexpr int chains = 12;
constexpr int rounds = 200'000;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

template <class Vector>
[[gnu::always_inline]] inline int multiply_and_add() {
  constexpr int lanes = sizeof(Vector) / sizeof(float);
  volatile float unknown = 0.5F;
  const Vector factor = Vector{} + unknown;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < lanes; ++lane) unknown = sum[lane];
  }
  return lanes * chains * rounds;
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] int with_avx512() { return multiply_and_add<Floats16>(); }
[[gnu::target("avx2,fma")]] int with_avx2() { return multiply_and_add<Floats8>(); }
#endif

int burst() {
#ifdef __x86_64__
  if (cpu_instruction_set() == "avx512") return with_avx512();
  if (cpu_instruction_set() == "avx2") return with_avx2();
#endif
  return multiply_and_add<Floats4>();
}

}  // namespace

double peak_multiply_adds() {
  double best = 0;
  for (int i = 0; i < 200; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const int done = burst();
    best = std::max(best, done / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace kindling::bench
