#pragma once

// The typed suites that run on every backend. A test's body is an ordinary function, compiled once:
//
//     BACKEND_TEST(Reduce, SumsRows) { expect_values(floats({1, 2, 3, 4}, {2, 2}).sum(1), {3, 7}); }
//
// BACKEND_TEST runs on the CPU and CUDA, each bare and under Autodiff; AUTODIFF_TEST on the two autodiff devices.
// Without a GPU the CUDA cases are skipped, unless KINDLING_REQUIRE_CUDA is set, in which case they fail.

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "kindling/tensor.hpp"

namespace kindling::test {

template <bool OnCuda, bool Tracked>
struct BackendType {
  static constexpr bool on_cuda = OnCuda;
  static constexpr bool tracked = Tracked;
};

struct Cpu : BackendType<false, false> {};
struct Cuda : BackendType<true, false> {};
struct AutodiffCpu : BackendType<false, true> {};
struct AutodiffCuda : BackendType<true, true> {};

struct BackendName {
  template <class B>
  static std::string GetName(int /*index*/) {  // NOLINT(readability-identifier-naming): GoogleTest's spelling
    return std::string(B::tracked ? "Autodiff" : "") + (B::on_cuda ? "Cuda" : "Cpu");
  }
};

/// What a test's body can use without saying: the device under test, and tensors on it.
struct OnDevice {
  Device device;

  TensorOptions on(std::optional<DType> dtype = {}) const { return {.dtype = dtype, .device = device}; }
  Tensor floats(const detail::HostData<Kind::floating>& data, const std::optional<Shape>& shape = {},
                DType dtype = DType::f32) const;
  IntTensor ints(const detail::HostData<Kind::integer>& data, const std::optional<Shape>& shape = {},
                 DType dtype = DType::i64) const;
  BoolTensor bools(const detail::HostData<Kind::boolean>& data, const std::optional<Shape>& shape = {}) const;
  Tensor floats(const detail::HostData<Kind::floating>& data, std::initializer_list<Dim> shape,
                DType dtype = DType::f32) const {
    return floats(data, std::optional(Shape(shape)), dtype);
  }
  IntTensor ints(const detail::HostData<Kind::integer>& data, std::initializer_list<Dim> shape,
                 DType dtype = DType::i64) const {
    return ints(data, std::optional(Shape(shape)), dtype);
  }
  BoolTensor bools(const detail::HostData<Kind::boolean>& data, std::initializer_list<Dim> shape) const {
    return bools(data, std::optional(Shape(shape)));
  }
};

/// Seeds the default generator, runs the body, and fails if it leaves an error waiting on the device.
void run_on_backend(bool on_cuda, bool tracked, void (*body)(Device));

template <class B>
class Backends : public testing::Test {};
using AllBackends = testing::Types<Cpu, Cuda, AutodiffCpu, AutodiffCuda>;
TYPED_TEST_SUITE(Backends, AllBackends, BackendName);

template <class B>
class AutodiffBackends : public testing::Test {};
using TrackingBackends = testing::Types<AutodiffCpu, AutodiffCuda>;
TYPED_TEST_SUITE(AutodiffBackends, TrackingBackends, BackendName);

}  // namespace kindling::test

#define KINDLING_TYPED_TEST(suite, name)                                                         \
  struct name : OnDevice {                                                                       \
    void run();                                                                                  \
  };                                                                                             \
  TYPED_TEST(suite, name) {                                                                      \
    run_on_backend(TypeParam::on_cuda, TypeParam::tracked, [](Device on) { name{{on}}.run(); }); \
  }                                                                                              \
  void name::run()

/// For use inside `namespace kindling::test`.
#define BACKEND_TEST(topic, name) KINDLING_TYPED_TEST(Backends, topic##name)
#define AUTODIFF_TEST(topic, name) KINDLING_TYPED_TEST(AutodiffBackends, topic##name)
