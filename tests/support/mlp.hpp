#pragma once

#include <cstddef>
#include <vector>

#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/ops.hpp"
#include "support/expect.hpp"

namespace kindling::test {

/// A small classifier of 6 features into 3 classes.
struct Mlp : nn::Module {
  explicit Mlp(Device device, double dropout_rate = 0) : dropout(dropout_rate) { to(device); }

  Tensor operator()(const Tensor& x) const { return head(dropout(tanh(hidden(x)))); }

  nn::Linear hidden{6, 10};
  nn::Dropout dropout;
  nn::Linear head{10, 3};
  KINDLING_FIELDS(hidden, dropout, head)
};

/// Samples that an `Mlp` can learn: each label is the position of the largest of the first three features.
struct Batch {
  Batch(Device device, int rows, const Generator& generator = default_generator())
      : x(Tensor::randn({rows, 6}, {.device = device}, generator)), y(x.narrow(1, 0, 3).argmax(1)) {}

  Tensor x;
  IntTensor y;
};

inline void copy_parameters(const nn::Module& from, const nn::Module& to) {
  const std::vector<Parameter> sources = from.parameters();
  const std::vector<Parameter> targets = to.parameters();
  for (std::size_t i = 0; i < targets.size(); ++i) targets[i].assign(sources.at(i));
}

inline void expect_same_parameters(const nn::Module& actual, const nn::Module& expected, Tolerance tolerance = {},
                                   Here here = {}) {
  const std::vector<Parameter> ours = actual.parameters();
  const std::vector<Parameter> theirs = expected.parameters();
  ASSERT_EQ(ours.size(), theirs.size());
  for (std::size_t i = 0; i < ours.size(); ++i) {
    SCOPED_TRACE(ours[i].name());
    expect_same(ours[i], theirs[i], tolerance, here);
  }
}

}  // namespace kindling::test
