#pragma once

#include <vector>

#include "kindling/ops.hpp"
#include "kindling/optim/optimizer.hpp"
#include "support/expect.hpp"

namespace kindling::test {

/// Copies of the parameters, moments and step counts.
inline std::vector<Tensor> snapshot(const optim::Optimizer& optimizer) {
  std::vector<Tensor> all;
  for (const Parameter& parameter : optimizer.parameters()) all.push_back(parameter.value().cast(DType::f64));
  for (const auto& [name, state] : optimizer.named_states()) {
    const Value value = state.read();
    if (value.dtype == DType::f32) all.push_back(Tensor(value).cast(DType::f64));
    if (value.dtype == DType::i64) all.push_back(IntTensor(value).to_float(DType::f64));
  }
  return all;
}

/// `error` is a share of each tensor's largest element.
inline void expect_snapshot(const optim::Optimizer& optimizer, const std::vector<Tensor>& expected,
                            double error = 1e-6) {
  const std::vector<Tensor> actual = snapshot(optimizer);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(i);
    expect_same(actual[i], expected[i], {0, error == 0 ? 0 : error * abs(expected[i]).max().item()});
  }
}

}  // namespace kindling::test
