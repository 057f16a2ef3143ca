#pragma once

// What the CPU and CUDA kernels share: the work for one element.

#include <cmath>
#include <cstddef>
#include <kindling/custom_op.hpp>

#ifdef __CUDACC__
#define SNAKE_ANYWHERE __host__ __device__
#else
#define SNAKE_ANYWHERE
#endif

/// (x, alpha) to y.
struct Forward {
  explicit Forward(const kindling::KernelArgs& k)
      : x(k.input<float>(0)), alpha(k.input<float>(1)), y(k.output<float>(0)), features(k.input<float>(1).size()) {}

  SNAKE_ANYWHERE void operator()(std::size_t i) const {
    const float a = alpha[i % features];
    const float wave = std::sin(a * x[i]);
    y[i] = x[i] + wave * wave / a;
  }

  const float* x;
  const float* alpha;
  float* y;
  std::size_t features;
};

/// (x, alpha, the gradient of y) to the gradient of x, and each element's share of the gradient of alpha.
struct Backward {
  explicit Backward(const kindling::KernelArgs& k)
      : x(k.input<float>(0)),
        alpha(k.input<float>(1)),
        dy(k.input<float>(2)),
        dx(k.output<float>(0)),
        dalpha(k.output<float>(1)),
        features(k.input<float>(1).size()) {}

  SNAKE_ANYWHERE void operator()(std::size_t i) const {
    const float a = alpha[i % features];
    const float wave = std::sin(a * x[i]);
    const float slope = std::sin(2 * a * x[i]);
    dx[i] = dy[i] * (1 + slope);
    dalpha[i] = dy[i] * (x[i] * slope - wave * wave / a) / a;
  }

  const float* x;
  const float* alpha;
  const float* dy;
  float* dx;
  float* dalpha;
  std::size_t features;
};

/// Defined in snake_cuda.cu, for `Forward` and `Backward`.
template <class Work>
void on_cuda(const kindling::KernelArgs& k);
