#include <cmath>

#include "kindling/compile.hpp"
#include "kindling/optim/adagrad.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/optim/ema.hpp"
#include "kindling/optim/lbfgs.hpp"
#include "kindling/optim/muon.hpp"
#include "kindling/optim/rmsprop.hpp"
#include "kindling/optim/sgd.hpp"
#include "training.hpp"

namespace kindling::parity {
namespace {

void train_lbfgs(Training& run, const optim::LBFGSOptions& options) {
  optim::LBFGS optimizer(run.model.parameters(), options);
  run.follow(optimizer,
             [&](const Tensor& x, const Tensor& y) { return optimizer.step([&] { return run.loss(x, y); }); });
}

void train_clipped(Training& run, double max_norm, double norm_type) {
  run.adjust = [=](const Gradients& all) { return optim::clip_grad_norm(all, max_norm, norm_type).gradients; };
  run.train(optim::SGD(run.model.parameters(), {.lr = 0.2}));
  const Gradients last = run.loss(run.floats(0), run.floats(1)).backward();
  run.results.set("norm", optim::clip_grad_norm(last, max_norm, norm_type).norm);
}

}  // namespace

TRAINING_CASE(sgd) { train(optim::SGD(model.parameters())); }

TRAINING_CASE(sgd_with_momentum) {
  train(optim::SGD(model.parameters(), {.lr = 0.1, .momentum = 0.8, .dampening = 0.3, .weight_decay = 0.05}));
}

TRAINING_CASE(sgd_nesterov) { train(optim::SGD(model.parameters(), {.lr = 0.1, .momentum = 0.7, .nesterov = true})); }

TRAINING_CASE(adam) { train(optim::Adam(model.parameters())); }

TRAINING_CASE(adam_with_every_option) {
  train(optim::Adam(model.parameters(), {.lr = 0.03, .betas = {0.7, 0.9}, .eps = 1e-3, .weight_decay = 0.1}));
}

TRAINING_CASE(adamw) { train(optim::AdamW(model.parameters())); }

TRAINING_CASE(adamw_with_groups) {
  train(optim::AdamW({{.params = model.head.parameters()},
                      {.params = model.hidden.parameters(), .lr_scale = 0.25, .weight_decay = 0.6}},
                     {.lr = 0.03, .betas = {0.7, 0.9}, .eps = 1e-3, .weight_decay = 0.1}));
}

TRAINING_CASE(rmsprop) { train(optim::RMSprop(model.parameters())); }

TRAINING_CASE(rmsprop_with_every_option) {
  train(
      optim::RMSprop(model.parameters(),
                     {.lr = 0.02, .alpha = 0.8, .eps = 1e-3, .weight_decay = 0.1, .momentum = 0.6, .centered = true}));
}

TRAINING_CASE(adagrad) { train(optim::Adagrad(model.parameters())); }

TRAINING_CASE(adagrad_with_every_option) {
  train(optim::Adagrad(
      model.parameters(),
      {.lr = 0.2, .lr_decay = 0.05, .weight_decay = 0.1, .initial_accumulator_value = 0.3, .eps = 1e-2}));
}

TRAINING_CASE(muon) { train(optim::Muon({model.hidden.weight, model.head.weight})); }

TRAINING_CASE(muon_unrounded) {
  train(optim::Muon({model.hidden.weight, model.head.weight}, {.ns_dtype = floats(0).dtype()}));
}

TRAINING_CASE(muon_unrounded_with_every_option) {
  train(optim::Muon({model.hidden.weight, model.head.weight}, {.lr = 0.05,
                                                               .weight_decay = 0.3,
                                                               .momentum = 0.8,
                                                               .nesterov = false,
                                                               .ns_coefficients = {2, -1.5, 0.5},
                                                               .eps = 0.1,
                                                               .ns_steps = 3,
                                                               .adjust_lr_fn = optim::AdjustLr::match_rms_adamw,
                                                               .ns_dtype = floats(0).dtype()}));
}

TRAINING_CASE(lbfgs) { train_lbfgs(*this, {.lr = 0.3, .max_iter = 2, .history_size = 5}); }

TRAINING_CASE(lbfgs_with_limits) {
  train_lbfgs(*this, {.lr = 0.5, .max_iter = 6, .max_eval = 3, .tolerance_grad = 0.03, .tolerance_change = 1e-3});
}

TRAINING_CASE(lbfgs_strong_wolfe) {
  train_lbfgs(*this, {.max_iter = 2, .max_eval = 9, .line_search_fn = optim::LineSearch::strong_wolfe});
}

TRAINING_CASE(lbfgs_strong_wolfe_from_short_steps) {
  train_lbfgs(*this, {.lr = 1e-3, .max_iter = 1, .max_eval = 9, .line_search_fn = optim::LineSearch::strong_wolfe});
}

TRAINING_CASE(lbfgs_strong_wolfe_from_long_steps) {
  train_lbfgs(*this, {.lr = 30, .max_iter = 1, .max_eval = 6, .line_search_fn = optim::LineSearch::strong_wolfe});
}

TRAINING_CASE(clip_grad_norm) { train_clipped(*this, 0.4, 2); }

TRAINING_CASE(clip_grad_norm_of_another_order) { train_clipped(*this, 0.5, 1.5); }

TRAINING_CASE(clip_grad_norm_of_infinite_order) { train_clipped(*this, 0.15, INFINITY); }

TRAINING_CASE(clip_grad_value) {
  adjust = [](const Gradients& gradients) { return optim::clip_grad_value(gradients, 0.05); };
  train(optim::SGD(model.parameters(), {.lr = 0.2}));
}

TRAINING_CASE(ema) {
  optim::EMA average(model, {.decay = 0.8});
  std::function update = [&] { average.update(); };
  if (is_compiled()) update = compile(update);
  after = [&](double /*loss*/) { update(); };
  train(optim::SGD(model.parameters(), {.lr = 0.2}));
  for (const auto& [name, state] : average.named_states()) results.set(name, state.read());
}

}  // namespace kindling::parity
