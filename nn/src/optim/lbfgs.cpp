#include "kindling/optim/lbfgs.hpp"

#include <algorithm>
#include <set>

#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/create.hpp"
#include "kindling/ops/linalg.hpp"
#include "kindling/ops/shapes.hpp"
#include "src/optim/conversions.hpp"
#include "src/optim/line_search.hpp"
#include "src/settings.hpp"

namespace kindling::optim {
namespace {

double largest_magnitude(const Tensor& x) { return x.numel() == 0 ? 0 : abs(x).amax().item(); }

/// A tensor for each parameter, as one vector on the device of the first.
Tensor joined(const std::vector<Parameter>& parameters, const std::function<Tensor(const Parameter&)>& part_for) {
  std::vector<Tensor> parts;
  parts.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    parts.push_back(on_device(widened(part_for(parameter)), parameters[0].device()).flatten());
  }
  return cat(parts);
}

Tensor position_of(const std::vector<Parameter>& parameters) {
  return joined(parameters, [](const Parameter& parameter) { return parameter.detach(); });
}

/// The closure as a function of one vector.
class Objective {
 public:
  Objective(const std::vector<Parameter>& parameters, const LBFGS::Closure& closure)
      : parameters_(parameters), closure_(closure) {}

  void move_to(const Tensor& position) const {
    std::int64_t offset = 0;
    for (const Parameter& parameter : parameters_) {
      const std::int64_t count = parameter.shape().numel();
      if (!parameter.is_frozen()) parameter.assign(position.narrow(0, offset, count).reshape(parameter.shape()));
      offset += count;
    }
  }

  /// The loss and its gradient, where the parameters are.
  Probe evaluate() {
    const EnableGrad tracked;
    const Tensor loss = closure_();
    if (!loss.defined() || loss.numel() != 1)
      detail::fail("LBFGS", "the closure must give a loss of one element, and gave shape ", loss.shape());
    const Gradients gradients = loss.backward();
    if (std::ranges::none_of(parameters_, [&](const Parameter& p) { return gradients.contains(p); }))
      detail::fail("LBFGS", "the closure's loss depends on none of this optimizer's parameters, or they are frozen");
    if (evaluations++ == 0) first_loss = loss.detach();
    const auto gradient_of = [&](const Parameter& p) {
      return gradients.contains(p) ? gradients.at(p) : zeros_like(p);
    };
    return {.loss = loss.item(), .gradient = joined(parameters_, gradient_of)};
  }

  /// A point that meets the strong Wolfe conditions. The parameters end where they were, whatever happens.
  Probe search(const Tensor& direction, const Probe& start, double first_guess, const SearchLimits& limits) {
    const Tensor origin = position_of(parameters_);
    const auto probe = [&](double distance) {
      move_to(origin + distance * direction);
      const Probe there = evaluate();
      return Probe{distance, there.loss, dot(there.gradient, direction).item(), there.gradient};
    };
    try {
      Probe found = strong_wolfe(probe, start, first_guess, limits);
      move_to(origin);
      return found;
    } catch (...) {
      move_to(origin);
      throw;
    }
  }

  std::int64_t evaluations = 0;
  Tensor first_loss;

 private:
  const std::vector<Parameter>& parameters_;
  const LBFGS::Closure& closure_;
};

}  // namespace

LBFGS::LBFGS(const std::vector<Parameter>& parameters, const LBFGSOptions& options)
    : Optimizer("LBFGS", parameters, options.lr, 0), options_(options) {
  at_least(1, "LBFGS", "max_iter", options.max_iter);
  at_least(1, "LBFGS", "max_eval", options.max_eval.value_or(1));
  not_negative("LBFGS", "tolerance_grad", options.tolerance_grad);
  not_negative("LBFGS", "tolerance_change", options.tolerance_change);
  at_least(1, "LBFGS", "history_size", options.history_size);
  std::set<const detail::Cell*> seen;
  for (const Parameter& parameter : parameters) {
    if (seen.insert(parameter.cell().get()).second) parameters_.push_back(parameter);
  }

  // The cells share one buffer until they are written, so the history takes memory only as it fills.
  const Tensor zeros = zeros_like(position_of(parameters_));
  const Tensor zero = Tensor::zeros({}, {zeros.dtype(), zeros.device()});
  for (std::int64_t i = 0; i < options.history_size; ++i) history_.push_back({zeros, zeros, zero});
  last_move_ = State(zeros);
  last_gradient_ = State(zeros);
  secants_ = State(IntTensor::zeros({}));
  n_iter_ = State(IntTensor::zeros({}));
}

NamedStates LBFGS::history_states() const {
  NamedStates named = {{"last_move", last_move_}, {"last_gradient", last_gradient_}};
  for (std::size_t i = 0; i < history_.size(); ++i) {
    named.emplace_back(detail::concat("history.", i, ".move"), history_[i].move);
    named.emplace_back(detail::concat("history.", i, ".change"), history_[i].change);
    named.emplace_back(detail::concat("history.", i, ".curvature"), history_[i].curvature);
  }
  return named;
}

NamedStates LBFGS::named_states() const {
  NamedStates named = Optimizer::named_states();
  named.emplace_back("n_iter", n_iter_);
  named.emplace_back("secants", secants_);
  for (auto& entry : history_states()) named.push_back(std::move(entry));
  return named;
}

void LBFGS::update(std::span<const Update> /*updates*/, const Tensor& /*lr*/) {
  detail::fail("LBFGS", "cannot step on gradients alone; give step() a closure that computes the loss");
}

// Adds the last move to the history, unless the loss did not curve upwards along it.
void LBFGS::remember(const Tensor& gradient) {
  const Tensor move = last_move_.value();
  const Tensor change = gradient - last_gradient_.value();
  const Tensor curvature = dot(change, move);
  if (curvature.item() > 1e-10) {
    const Secant& slot = history_[secants_.value().item<std::size_t>() % history_.size()];
    slot.move.assign(move);
    slot.change.assign(change);
    slot.curvature.assign(curvature);
    secants_.assign(secants_.value() + 1);
  }
  last_gradient_.assign(gradient);
  last_move_.assign(zeros_like(move));
}

// The two-loop recursion: minus the gradient, times the inverse Hessian that the history implies.
Tensor LBFGS::direction_for(const Tensor& gradient) const {
  const auto secants = secants_.value().item<std::size_t>();
  const auto at_age = [&](std::size_t age) -> const Secant& { return history_[(secants - 1 - age) % history_.size()]; };
  Tensor direction = -gradient;
  std::vector<Tensor> shares(std::min(secants, history_.size()));
  if (shares.empty()) return direction;

  for (std::size_t age = 0; age < shares.size(); ++age) {
    const auto& [move, change, curvature] = at_age(age);
    shares[age] = dot(move.value(), direction) / curvature.value();
    direction -= shares[age] * change.value();
  }
  const Secant& newest = at_age(0);
  direction *= newest.curvature.value() / dot(newest.change.value(), newest.change.value());
  for (std::size_t age = shares.size(); age-- > 0;) {
    const auto& [move, change, curvature] = at_age(age);
    direction += (shares[age] - dot(change.value(), direction) / curvature.value()) * move.value();
  }
  return direction;
}

Tensor LBFGS::step(const Closure& closure) {
  detail::forbid_while_recording("LBFGS", "cannot step", "its choices depend on the loss, so call it eagerly");
  if (!closure) detail::fail("LBFGS", "the closure is an empty function");
  const NoGrad untracked;
  const double rate = lr();
  const std::int64_t max_eval = options_.max_eval.value_or(options_.max_iter + (options_.max_iter / 4));
  const double tolerance = options_.tolerance_change;

  Objective objective(parameters_, closure);
  Probe here = objective.evaluate();
  // The model may have been moved or converted since the last step.
  if (here.gradient.device() != last_move_.device() || here.gradient.dtype() != last_move_.dtype()) {
    for (const auto& [name, state] : history_states()) {
      state.to(here.gradient.device());
      state.to(here.gradient.dtype());
    }
  }

  for (std::int64_t iteration = 1; !(largest_magnitude(here.gradient) <= options_.tolerance_grad); ++iteration) {
    remember(here.gradient);
    const Tensor direction = direction_for(here.gradient);
    const Probe start{0, here.loss, dot(here.gradient, direction).item(), here.gradient};
    if (start.slope > -tolerance) break;

    // Nothing is known of the loss's scale before the first move, so that one is kept short.
    const bool is_first = n_iter_.value().item() == 0;
    double distance = is_first ? rate / std::max(1.0, abs(here.gradient).sum().item()) : rate;
    const double reach = largest_magnitude(direction);
    if (options_.line_search_fn == LineSearch::strong_wolfe) {
      here = objective.search(direction, start, distance, {max_eval - objective.evaluations, tolerance / reach});
      distance = here.distance;
    }
    last_move_.assign(distance * direction);
    objective.move_to(position_of(parameters_) + last_move_.value());
    n_iter_.assign(n_iter_.value() + 1);

    if (iteration == options_.max_iter) break;
    if (options_.line_search_fn == LineSearch::none) here = objective.evaluate();
    const bool stalled = distance * reach <= tolerance || std::abs(here.loss - start.loss) < tolerance;
    if (stalled || objective.evaluations >= max_eval) break;
  }
  advance_schedule();
  return objective.first_loss;
}

}  // namespace kindling::optim
