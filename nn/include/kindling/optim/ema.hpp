#pragma once

#include <vector>

#include "kindling/nn/module.hpp"

namespace kindling::optim {

struct EMAOptions {
  double decay = 0.999;
  bool use_buffers = false;  ///< average the float `State`s too; otherwise they are copied, as ints and bools are
};

/// An exponential moving average of a model's weights. It shares the model's cells, so the model may be moved.
class EMA {
 public:
  explicit EMA(const nn::Module& model, const EMAOptions& options = {});
  EMA(const EMA&) = delete;
  EMA& operator=(const EMA&) = delete;
  EMA(EMA&&) = default;
  EMA& operator=(EMA&&) = default;
  ~EMA() = default;

  /// Moves the average 1 - `decay` of the way to the present weights. The first call copies them.
  void update();

  /// The average under the model's names, for `load_state_dict`. That of a 16-bit weight is kept in f32.
  TensorDict state_dict() const;
  /// Every cell: `n_averaged`, and the averages under `module.`.
  NamedStates named_states() const;

 private:
  struct Pair {
    AnyState source;
    AnyState average;
    bool is_copied;
  };

  void follow_model() const;

  double decay_;
  std::vector<Pair> pairs_;  ///< a tied cell is here once
  NamedStates averages_;     ///< and here under each of its names
  State<IntTensor> n_averaged_;
};

}  // namespace kindling::optim
