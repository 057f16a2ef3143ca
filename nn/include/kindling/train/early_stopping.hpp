#pragma once

#include <cstdint>

#include "kindling/nn/module.hpp"

namespace kindling::train {

struct EarlyStoppingOptions {
  std::int64_t patience = 5;  ///< how many values in a row without progress are let pass
  double min_delta = 0;       ///< progress is an improvement of more than this
  bool maximize = false;      ///< whether larger is better
};

/// Follows a metric, and tells when it has stopped improving. Being a module, it can be a part of a checkpoint.
class EarlyStopping : public nn::Module {
 public:
  /// Throws if `patience` or `min_delta` is negative.
  explicit EarlyStopping(const EarlyStoppingOptions& options = {});

  /// Takes the latest value, and tells whether it is the best so far, by however little. NaN never is.
  bool step(double metric);
  /// Whether more than `patience` values in a row have brought no progress, as `ReduceLROnPlateau` counts.
  bool should_stop() const;

  void visit_fields(detail::FieldVisitor& visitor) const override;

 private:
  EarlyStoppingOptions options_;
  State<Tensor> best_;
  State<Tensor> mark_;  ///< the value at the latest progress
  State<IntTensor> waited_;
};

}  // namespace kindling::train
