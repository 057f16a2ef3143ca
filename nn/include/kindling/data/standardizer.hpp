#pragma once

#include "kindling/nn/module.hpp"

namespace kindling::data {

struct StandardizerOptions {
  bool impute = false;  ///< whether a NaN becomes its feature's mean, which is 0 after standardising
};

/// Gives each feature mean 0 and variance 1. Make it a field of your model, so that it is moved, saved and loaded with
/// the weights. Until `fit` or `load` it changes nothing. It works in f64, and its results have the dtype of its input.
class Standardizer : public nn::Module {
 public:
  explicit Standardizer(Dim features, const StandardizerOptions& options = {});

  /// Measures the training data `x` […, features], passing over NaNs. A feature that is constant keeps a scale of 1.
  /// Throws on an infinity.
  void fit(const Tensor& x);

  /// `(x - mean) / scale`, for `x` […, features].
  Tensor operator()(const Tensor& x) const;
  /// Back to the data's own units, for a model that predicts standardised values.
  Tensor inverse(const Tensor& standardized) const;

  State<Tensor> mean;
  State<Tensor> scale;  ///< the standard deviation, with the count as the divisor
  KINDLING_FIELDS(mean, scale)

 private:
  void check_shape(const Tensor& x) const;

  StandardizerOptions options_;
};

}  // namespace kindling::data
