#include "support/expect.hpp"

#include <cmath>

namespace kindling::test {
namespace {

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (!std::isfinite(expected)) return std::isnan(expected) ? std::isnan(actual) : actual == expected;
  return std::abs(actual - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
}

template <class T>
void expect_same_form(const T& actual, const T& expected, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  EXPECT_EQ(actual.shape(), expected.shape());
  EXPECT_EQ(actual.dtype(), expected.dtype());
}

}  // namespace

void expect_values(const Tensor& actual, const std::vector<double>& expected, Tolerance tolerance, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  const std::vector<double> values = actual.to_vector<double>();
  ASSERT_EQ(values.size(), expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_close(values[i], expected[i], tolerance)) {
      FAIL() << "element " << i << " is " << values[i] << ", not " << expected[i] << ", in\n" << actual;
    }
  }
}

void expect_values(const IntTensor& actual, const std::vector<std::int64_t>& expected, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  EXPECT_EQ(actual.to_vector(), expected);
}

void expect_values(const BoolTensor& actual, const std::vector<bool>& expected, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  EXPECT_EQ(actual.to_vector(), expected);
}

void expect_same(const Tensor& actual, const Tensor& expected, Tolerance tolerance, Here here) {
  expect_same_form(actual, expected, here);
  expect_values(actual, expected.to_vector<double>(), tolerance, here);
}

void expect_same(const IntTensor& actual, const IntTensor& expected, Here here) {
  expect_same_form(actual, expected, here);
  expect_values(actual, expected.to_vector(), here);
}

void expect_same(const BoolTensor& actual, const BoolTensor& expected, Here here) {
  expect_same_form(actual, expected, here);
  expect_values(actual, expected.to_vector(), here);
}

void expect_error(const std::function<void()>& action, const std::vector<std::string_view>& parts, Here here) {
  const testing::ScopedTrace trace(here.file, here.line, "");
  try {
    action();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    const std::string_view message = error.what();
    for (const std::string_view part : parts) {
      EXPECT_NE(message.find(part), std::string_view::npos) << '"' << part << "\" is not in: " << message;
    }
  }
}

}  // namespace kindling::test
