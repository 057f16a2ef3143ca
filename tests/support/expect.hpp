#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling::test {

/// `|actual - expected| <= absolute + relative * |expected|`. NaN matches NaN, and an infinity only itself.
struct Tolerance {
  double relative = 1e-5;
  double absolute = 1e-6;
};

inline constexpr Tolerance exactly{0, 0};

/// The caller's line, for failure messages.
struct Here {
  Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
  const char* file;
  int line;
};

/// Checks the elements in row-major order.
void expect_values(const Tensor& actual, const std::vector<double>& expected, Tolerance tolerance = {}, Here here = {});
void expect_values(const IntTensor& actual, const std::vector<std::int64_t>& expected, Here here = {});
void expect_values(const BoolTensor& actual, const std::vector<bool>& expected, Here here = {});

/// Checks shape, dtype and elements. The two may be on different devices.
void expect_same(const Tensor& actual, const Tensor& expected, Tolerance tolerance = {}, Here here = {});
void expect_same(const IntTensor& actual, const IntTensor& expected, Here here = {});
void expect_same(const BoolTensor& actual, const BoolTensor& expected, Here here = {});

/// Checks that `action` throws a `kindling::Error` whose message holds every one of `parts`.
void expect_error(const std::function<void()>& action, const std::vector<std::string_view>& parts, Here here = {});

}  // namespace kindling::test
