#pragma once

#include <cstdint>

#include "kindling/nn/module.hpp"

namespace kindling::nn {

/// Merges the axes from `start_dim` to `end_dim` into one. Unlike `flatten`, by default it keeps the batch axis.
class Flatten : public Module {
 public:
  Flatten() = default;
  explicit Flatten(Dim start_dim, Dim end_dim = -1) : start_dim_(start_dim), end_dim_(end_dim) {}

  Tensor operator()(const Tensor& x) const { return x.flatten(start_dim_, end_dim_); }

  KINDLING_FIELDS()

 private:
  std::int64_t start_dim_ = 1;
  std::int64_t end_dim_ = -1;
};

/// Splits the axis `dim` into several, whose `sizes` may hold one -1.
class Unflatten : public Module {
 public:
  Unflatten(Dim dim, const Shape& sizes) : dim_(dim), sizes_(sizes) {}

  Tensor operator()(const Tensor& x) const;

  KINDLING_FIELDS()

 private:
  std::int64_t dim_;
  Shape sizes_;
};

}  // namespace kindling::nn
