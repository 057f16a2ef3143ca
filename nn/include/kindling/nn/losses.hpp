#pragma once

// f16 and bf16 are computed in f32 and rounded once, or under `Autocast` not at all. Inputs and float targets get
// gradients, and weights do not. Their shapes must be equal, since broadcasting here is nearly always a mistake. A
// value that is out of range is an error, reported like a bad index.

#include <cstdint>
#include <optional>

#include "kindling/tensor.hpp"

namespace kindling::nn {

using kindling::Reduction;

struct CrossEntropyOptions {
  std::optional<Tensor> weight = std::nullopt;  ///< one for each class
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};

/// The negative log-probability that the softmax of `logits` [n, classes, …] or [classes] gives to `targets` [n, …] or
/// []. The mean is over the weights of the kept targets, and is 0 if there are none.
Tensor cross_entropy(const Tensor& logits, const IntTensor& targets, const CrossEntropyOptions& options = {});

/// The same with a probability for each logit. The mean is over the samples, and `ignore_index` does not apply.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

struct NllLossOptions {
  std::optional<Tensor> weight = std::nullopt;  ///< one for each class
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};

/// `cross_entropy` for inputs that are log-probabilities already.
Tensor nll_loss(const Tensor& log_probabilities, const IntTensor& targets, const NllLossOptions& options = {});

struct BceOptions {
  std::optional<Tensor> weight = std::nullopt;  ///< broadcasts to the input
  Reduction reduction = Reduction::mean;
};

/// `-target * log(input) - (1 - target) * log(1 - input)`, both from 0 to 1. Each logarithm stops at -100, and the
/// gradient for `input` at ±1e12.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BceOptions& options = {});

struct BceWithLogitsOptions {
  std::optional<Tensor> weight = std::nullopt;  ///< broadcasts to the logits
  Reduction reduction = Reduction::mean;
  std::optional<Tensor> pos_weight = std::nullopt;  ///< likewise, and scales only the term of the positive class
};

/// `binary_cross_entropy` of `sigmoid(logits)`, but accurate however large they are.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BceWithLogitsOptions& options = {});

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// The squared difference.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

/// The absolute difference.
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

struct HuberLossOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};

/// Half the squared difference up to `delta`, and its tangent beyond.
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options = {});

/// `batchmean` divides the sum by the size of the first axis, which gives the mean divergence of a row.
enum class KlDivReduction : std::uint8_t { none, mean, sum, batchmean };

struct KlDivOptions {
  KlDivReduction reduction = KlDivReduction::mean;
  bool log_target = false;  ///< whether `target` holds log-probabilities too
};

/// `target * (log(target) - input)`, for log-probabilities `input`. It is 0 where the target's probability is.
Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options = {});

struct CosineEmbeddingLossOptions {
  double margin = 0;
  Reduction reduction = Reduction::mean;
};

/// For the cosine between the rows of two inputs […, features]: `1 - cosine` where `target` […] is 1, and
/// `max(cosine - margin, 0)` where it is -1.
Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const IntTensor& target,
                             const CosineEmbeddingLossOptions& options = {});

struct TripletMarginLossOptions {
  double margin = 1;
  double p = 2;       ///< the order of the norm
  double eps = 1e-6;  ///< added to each difference
  bool swap = false;  ///< whether to measure the negative from the positive, where that is nearer than the anchor
  Reduction reduction = Reduction::mean;
};

/// `max(distance(anchor, positive) - distance(anchor, negative) + margin, 0)`, for rows […, features].
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options = {});

}  // namespace kindling::nn
