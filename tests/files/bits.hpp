#pragma once

#include <string>

#include "kindling/tensor_files.hpp"
#include "support/expect.hpp"

namespace kindling::test {

/// A tensor's elements in row-major order, as they would lie in memory.
inline std::string bits_of(const Value& tensor) {
  std::string bits(tensor.bytes(), '\0');
  detail::copy_to_host("bits_of", tensor, bits.data(), tensor.numel(), tensor.dtype);
  return bits;
}

/// Checks that `actual` is on the CPU, and has the same names, order, metadata, dtypes, shapes and bits.
inline void expect_identical(const TensorDict& actual, const TensorDict& expected) {
  ASSERT_EQ(actual.names(), expected.names());
  EXPECT_EQ(actual.metadata, expected.metadata);
  for (const auto& [name, tensor] : expected) {
    SCOPED_TRACE(name);
    EXPECT_EQ(actual.at(name).device(), Device::cpu());
    EXPECT_EQ(actual.at(name).dtype, tensor.dtype);
    EXPECT_EQ(actual.at(name).shape, tensor.shape);
    EXPECT_TRUE(bits_of(actual.at(name)) == bits_of(tensor));
  }
}

/// A number as `width` little-endian bytes.
inline std::string little_endian(std::uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

}  // namespace kindling::test
