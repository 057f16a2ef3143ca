#pragma once

#include <cstdint>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

/// Which way a metric improves.
enum class PlateauMode : std::uint8_t { min, max };
/// Whether a threshold is a share of the best value, or a difference.
enum class ThresholdMode : std::uint8_t { rel, abs };

struct ReduceLROnPlateauOptions {
  PlateauMode mode = PlateauMode::min;
  double factor = 0.1;
  std::int64_t patience = 10;  ///< how many steps without improvement are let pass
  double threshold = 1e-4;     ///< what counts as an improvement
  ThresholdMode threshold_mode = ThresholdMode::rel;
  std::int64_t cooldown = 0;  ///< how many steps after a reduction do not count
  double min_lr = 0;
  double eps = 1e-8;  ///< a reduction no larger than this is left out
};

/// Lowers an optimizer's rate, with `set_lr`, when a metric has stopped improving. The optimizer must outlive it.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options = {});
  ReduceLROnPlateau(const ReduceLROnPlateau&) = delete;
  ReduceLROnPlateau& operator=(const ReduceLROnPlateau&) = delete;
  ReduceLROnPlateau(ReduceLROnPlateau&&) = default;
  ReduceLROnPlateau& operator=(ReduceLROnPlateau&&) = default;
  ~ReduceLROnPlateau() = default;

  /// Takes the latest value of the metric, usually once an epoch. NaN is no improvement. Throws inside `compile`.
  void step(double metric);

  NamedStates named_states() const;

 private:
  bool improves(double metric) const;

  Optimizer* optimizer_;
  ReduceLROnPlateauOptions options_;
  State<Tensor> best_;
  State<IntTensor> num_bad_epochs_;
  State<IntTensor> cooldown_counter_;
};

}  // namespace kindling::optim
