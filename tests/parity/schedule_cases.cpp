#include "kindling/optim/plateau.hpp"
#include "kindling/optim/schedules.hpp"
#include "kindling/optim/sgd.hpp"
#include "training.hpp"

namespace kindling::parity {
namespace {

void train_with(Training& run, const optim::Schedule& schedule) {
  run.train(optim::SGD(run.model.parameters(), {.lr = schedule}));
}

void train_to_plateaus(Training& run, const optim::ReduceLROnPlateauOptions& options) {
  optim::SGD optimizer(run.model.parameters(), {.lr = 0.2});
  optim::ReduceLROnPlateau plateau(optimizer, options);
  run.after = [&](double loss) { plateau.step(loss); };
  run.train(optimizer);
}

}  // namespace

TRAINING_CASE(linear_lr) { train_with(*this, optim::linear_lr(0.2)); }

TRAINING_CASE(linear_lr_with_every_option) {
  train_with(*this, optim::linear_lr(0.2, {.start_factor = 0.9, .end_factor = 0.2, .total_iters = 13}));
}

TRAINING_CASE(step_lr) { train_with(*this, optim::step_lr(0.2, 7)); }

TRAINING_CASE(step_lr_with_gamma) { train_with(*this, optim::step_lr(0.2, 3, {.gamma = 0.6})); }

TRAINING_CASE(exponential_lr) { train_with(*this, optim::exponential_lr(0.2, 0.9)); }

TRAINING_CASE(cosine_annealing_lr) { train_with(*this, optim::cosine_annealing_lr(0.2, 13, {.eta_min = 0.03})); }

TRAINING_CASE(one_cycle_lr) { train_with(*this, optim::one_cycle_lr(0.2, 20)); }

TRAINING_CASE(one_cycle_lr_with_every_option) {
  train_with(*this, optim::one_cycle_lr(0.2, 21,
                                        {.pct_start = 0.27,
                                         .anneal_strategy = optim::AnnealStrategy::linear,
                                         .div_factor = 5,
                                         .final_div_factor = 7,
                                         .three_phase = true}));
}

TRAINING_CASE(warmup_cosine) {
  train_with(*this, optim::warmup_cosine({.peak = 0.2, .warmup_steps = 4, .total_steps = 19, .floor = 0.03}));
}

TRAINING_CASE(sequential_lr) {
  train_with(*this, optim::sequential_lr(
                        {optim::linear_lr(0.2), optim::exponential_lr(0.2, 0.9), optim::step_lr(0.2, 3)}, {4, 11}));
}

TRAINING_CASE(chained_lr) {
  train_with(*this, optim::chained_lr({optim::linear_lr(0.2), optim::exponential_lr(1, 0.9)}));
}

TRAINING_CASE(reduce_lr_on_plateau) { train_to_plateaus(*this, {.patience = 1}); }

TRAINING_CASE(reduce_lr_on_plateau_with_every_option) {
  train_to_plateaus(*this, {.mode = optim::PlateauMode::max,
                            .factor = 0.5,
                            .patience = 1,
                            .threshold = 0.05,
                            .threshold_mode = optim::ThresholdMode::abs,
                            .cooldown = 2,
                            .min_lr = 0.04,
                            .eps = 0.02});
}

}  // namespace kindling::parity
