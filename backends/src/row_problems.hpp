#pragma once

// The ops that work row by row on a contiguous matrix of `T`s. Each struct describes the op or its gradient.

#include <cstdint>

#include "kindling/detail/op_table.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail {

template <class T>
struct SoftmaxProblem {
  SoftmaxProblem(const Op& op, Inputs inputs, Inputs outputs)
      : gradient(op.id == OpId::softmax_gradient ? inputs[0].data<T>() : nullptr),
        in(inputs.back().data<T>()),
        out(outputs[0].data<T>()),
        rows(inputs[0].shape[0]),
        length(inputs[0].shape[1]),
        log(op.get<attr::Softmax>().log) {}

  const T* gradient;  ///< null for the op itself
  const T* in;        ///< its input, or for the gradient its result
  T* out;
  std::int64_t rows, length;
  bool log;
};

template <class T>
struct NormalizeProblem {
  NormalizeProblem(const Op& op, Inputs inputs, Inputs outputs)
      : rows(inputs[0].shape[0]), length(inputs[0].shape[1]), settings(op.get<attr::Normalize>()) {
    if (op.id == OpId::normalize_gradient) {
      gradient = inputs[0].data<T>();
      partial_sums = outputs[1].data<float>();
      inputs = inputs.subspan(1);
    }
    x = inputs[0].data<T>();
    if (inputs.size() > 1) weight = inputs[1].data<T>();
    if (inputs.size() > 2) bias = inputs[2].data<T>();
    out = outputs[0].data<T>();
  }

  const T* gradient = nullptr;  ///< null for the op itself
  const T* x = nullptr;
  const T* weight = nullptr;
  const T* bias = nullptr;
  T* out = nullptr;
  float* partial_sums = nullptr;
  std::int64_t rows, length;
  attr::Normalize settings;
};

/// How one row is normalised. The mean is held in two parts, so that a large one costs no precision.
struct RowScaling {
  KINDLING_HOST_DEVICE float operator()(float x) const { return (x - mean - residue) * scale; }

  float mean, residue, scale;
};

}  // namespace kindling::detail
