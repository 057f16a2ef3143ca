#pragma once

// Any tensor's elements as one C++ type, and back as text.

#include <cstdint>
#include <kindling/tensor.hpp>
#include <string>
#include <vector>

/// Wide enough for every element of every dtype, 64-bit integers included.
using Real = long double;

/// Reads a tensor in row-major order, a block at a time, so that no large one is ever widened whole.
class Blocks {
 public:
  explicit Blocks(const kindling::Value& tensor);

  /// Empty at the end.
  std::vector<Real> next();

 private:
  kindling::Value flat_;
  std::int64_t position_ = 0;
};

/// An element with all the digits that its dtype has.
std::string exact_text(Real element, kindling::DType dtype);
/// A number to six digits.
std::string brief_text(Real number);
/// "1 tensor" or "2 tensors".
std::string counted(std::uint64_t count, const std::string& noun);
