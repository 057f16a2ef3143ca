#pragma once

#include <cstdint>

#include "kindling/detail/op_table.hpp"

namespace kindling::detail {

/// One head's `count` tokens, each of `width` contiguous features.
template <class T>
struct Tokens {
  KINDLING_HOST_DEVICE T* operator[](std::int64_t token) const { return data + token * stride; }

  T* data;
  std::int64_t stride, count, width;
};

/// One head's mask. Without data it holds everywhere.
struct HeadMask {
  KINDLING_HOST_DEVICE bool operator()(std::int64_t query, std::int64_t key) const {
    return data == nullptr || data[query * query_stride + key * key_stride];
  }

  const bool* data;
  std::int64_t query_stride, key_stride;
};

/// What the gradient needs to know of one query's softmax: a weight is `exp(score - largest) * factor`.
struct SoftmaxNote {
  float largest, factor;
};

/// One head of one sample.
template <class T>
struct AttentionHead {
  /// How many keys there are for the queries before `end` to see.
  KINDLING_HOST_DEVICE std::int64_t keys_before(std::int64_t end) const {
    return causal && end < k.count ? end : k.count;
  }

  Tokens<T> q, k, v, result;
  Tokens<T> gradient, dq, dk, dv;  ///< without data for the op itself
  HeadMask allowed, kept;
  SoftmaxNote* notes;
  float scale, gain;
  bool causal;
};

/// An `attention` op on elements of type `T`, or its gradient.
template <class T>
class AttentionProblem {
 public:
  AttentionProblem(const Op& op, Inputs inputs, Inputs outputs)
      : is_gradient(op.id == OpId::attention_gradient), settings_(op.get<attr::Attention>()) {
    if (is_gradient) {
      gradient_ = Operand(inputs[0]);
      for (int i = 0; i < 3; ++i) gradients_[i] = Operand(outputs[i]);
      outputs = inputs.subspan(1, 2);
      inputs = inputs.subspan(3);
    }
    for (int i = 0; i < 3; ++i) inputs_[i] = Operand(inputs[i]);
    result_ = Operand(outputs[0]);
    notes_ = outputs[1].data<SoftmaxNote>();
    if (settings_.masked) allowed_ = Operand(inputs[3]);
    if (inputs.size() > (settings_.masked ? 4U : 3U)) kept_ = Operand(inputs.back());
    heads = result_.shape[0] * result_.shape[2];
  }

  KINDLING_HOST_DEVICE AttentionHead<T> head(std::int64_t number) const {
    const std::int64_t sample = number / result_.shape[2];
    const std::int64_t head = number % result_.shape[2];
    const auto tokens = [&](const Operand& x) -> Tokens<T> {
      return {static_cast<T*>(x.data) + sample * x.strides[0] + head * x.strides[2], x.strides[1], x.shape[1],
              x.shape[3]};
    };
    const auto mask = [&](const Operand& x) -> HeadMask {
      return {static_cast<const bool*>(x.data) + sample * x.strides[0] + head * x.strides[1], x.strides[2],
              x.strides[3]};
    };
    return {tokens(inputs_[0]),
            tokens(inputs_[1]),
            tokens(inputs_[2]),
            tokens(result_),
            tokens(gradient_),
            tokens(gradients_[0]),
            tokens(gradients_[1]),
            tokens(gradients_[2]),
            mask(allowed_),
            mask(kept_),
            notes_ + number * result_.shape[1],
            static_cast<float>(settings_.scale),
            kept_.data ? static_cast<float>(settings_.gain) : 1,
            settings_.causal};
  }

  bool is_gradient;
  std::int64_t heads;  ///< of all the samples together

 private:
  struct Operand {
    Operand() = default;
    explicit Operand(const Value& x)
        : data(x.data()),
          shape{x.shape[0], x.shape[1], x.shape[2], x.shape[3]},
          strides{x.strides[0], x.strides[1], x.strides[2], x.strides[3]} {}

    void* data = nullptr;
    std::int64_t shape[4] = {};
    std::int64_t strides[4] = {};
  };

  attr::Attention settings_;
  Operand inputs_[3], result_, gradient_, gradients_[3], allowed_, kept_;
  SoftmaxNote* notes_;
};

}  // namespace kindling::detail
