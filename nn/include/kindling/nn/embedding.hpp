#pragma once

#include <optional>

#include "kindling/nn/module.hpp"

namespace kindling::nn {

struct EmbeddingOptions {
  /// A row that gets no gradient. A negative one counts from the end.
  std::optional<Dim> padding_idx = std::nullopt;
};

/// The rows of `weight` [rows, features] at `indices` […], as […, features]. An index out of range is an error.
Tensor embedding(const IntTensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

/// A table of vectors. They start standard normal, and the padding row at 0.
class Embedding : public Module {
 public:
  Embedding(Dim num_embeddings, Dim embedding_dim, const EmbeddingOptions& options = {});

  Tensor operator()(const IntTensor& indices) const { return embedding(indices, weight, options_); }

  Parameter weight;
  KINDLING_FIELDS(weight)

 private:
  EmbeddingOptions options_;
};

}  // namespace kindling::nn
