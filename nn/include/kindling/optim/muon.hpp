#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

/// What Muon multiplies the rate by, for a matrix [rows, columns].
enum class AdjustLr : std::uint8_t {
  original,         ///< √max(1, rows / columns)
  match_rms_adamw,  ///< 0.2 √max(rows, columns), so that a rate tuned for AdamW carries over
};

struct MuonOptions {
  LearningRate lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  std::array<double, 3> ns_coefficients = {3.4445, -4.7750, 2.0315};
  double eps = 1e-7;
  std::int64_t ns_steps = 5;
  AdjustLr adjust_lr_fn = AdjustLr::original;
  DType ns_dtype = DType::bf16;  ///< what the Newton-Schulz iteration computes in
};

/// Momentum whose step is first made nearly orthogonal, by a Newton-Schulz iteration. Weight decay shrinks the weights
/// directly. Throws unless every parameter is a matrix.
class Muon : public Optimizer {
 public:
  explicit Muon(const Groups& groups, const MuonOptions& options = {});

 protected:
  void update(std::span<const Update> updates, const Tensor& lr) override;

 private:
  MuonOptions options_;
  std::vector<State<Tensor>> momentum_buffer_ = add_state("momentum_buffer");
};

}  // namespace kindling::optim
