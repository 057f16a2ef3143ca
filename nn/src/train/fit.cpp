#include "kindling/train/fit.hpp"

#include <cmath>
#include <limits>

#include "kindling/detail/check_failed.hpp"
#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/train/early_stopping.hpp"
#include "kindling/train/interrupt.hpp"
#include "kindling/train/progress_bar.hpp"
#include "src/slots.hpp"
#include "src/train/fit_options.hpp"
#include "src/train/given_rate.hpp"
#include "src/train/kept_modes.hpp"
#include "src/train/numbers.hpp"
#include "src/train/run_folder.hpp"
#include "src/train/steps.hpp"
#include "src/train/team.hpp"
#include "src/train/weights.hpp"

namespace kindling::train {
namespace {

using detail::concat;
using detail::printable;

/// The points that the curves have at their latest step, if that is `step`.
Readings readings_at(const History& history, std::int64_t step) {
  Readings readings;
  for (const auto& [name, steps, values] : history.curves()) {
    if (steps.back() == step) readings.push_back({name, values.back()});
  }
  return readings;
}

/// The value alone would not tell, since a metric that has counted may be NaN, and a count may be 0.
bool has_counted_nothing(const Metric& metric) {
  const auto is_zero = [](const State<Tensor>& total) { return (total.value() == 0).all().item(); };
  return std::isnan(metric.compute().item()) && std::ranges::all_of(metric.totals(), is_zero);
}

/// One call of `fit`. With several processes each has its own, and they agree on every decision.
class Run {
 public:
  Run(nn::Module& model, optim::Optimizer& optimizer, data::LoaderBase& loader, const detail::BatchLoss& loss,
      const FitOptions& options)
      : model_(model),
        optimizer_(optimizer),
        loader_(loader),
        options_(options),
        team_(options.group),
        metrics_(with_loss(mean_loss_, options.metrics)),
        monitor_(monitor_of(metrics_, options)),
        stopping_({options.patience.value_or(std::numeric_limits<std::int64_t>::max()), options.min_delta,
                   monitor_.maximize}),
        parts_(parts_to_save()),
        weights_(weights_of(model, options.parts)),
        steps_(make_steps(optimizer, loss, mean_loss_, parts_, options)),
        output_(team_.leads() ? options.output : nullptr) {}

  FitResult go() && {
    const KeptModes as_given(weights_);
    if (!model_.is_training()) model_.train();
    if (options_.handle_interrupt) interrupt_.emplace();
    resume();
    finite_check_.emplace(parts_, metrics_);
    const OwnRandomness apart(team_.rank());
    try {
      while (result_.epochs < options_.epochs && !stopping_.should_stop() && !was_told_to_stop_) {
        if (is_interrupted() || !run_epoch()) return end_interrupted();
      }
    } catch (const detail::CheckFailed& failure) {
      if (failure.is(loss_is_not_finite)) throw_diverged(failure.what());
      throw;
    }
    if (options_.restore_best && !is_interrupted()) restore_best();
    return is_interrupted() ? end_interrupted() : end();
  }

 private:
  void say(const std::string& line) const {
    if (output_ == nullptr) return;
    std::fputs((line + '\n').c_str(), output_);
    std::fflush(output_);
  }

  Checkpoint parts_to_save() {
    Checkpoint parts = {{"model", model_},
                        {"optimizer", optimizer_},
                        {"loader", loader_},
                        {"rng", default_generator()},
                        {"epochs", result_.epochs},
                        {"history", history_text_},
                        {"given_rates", given_rates_}};
    if (options_.validation != nullptr) parts.emplace_back("validation", *options_.validation);
    for (std::size_t i = 0; i < metrics_.size(); ++i) parts.emplace_back(concat("metrics.", i), metrics_[i].get());
    for (const auto& [name, value] : traits()) parts.emplace_back(name, std::string_view(value));
    parts.insert(parts.end(), options_.parts.begin(), options_.parts.end());
    detail::slots_of(parts, "fit");  // so that a name that cannot be saved is refused now
    return parts;
  }

  std::vector<Trait> traits() const { return traits_of(metrics_, monitor_, options_.parts); }
  bool is_saved() const { return folder_ && folder_->has_run(); }

  void resume() {
    reset_metrics();
    history_text_ = to_string(result_.history);
    std::optional<double> replaced_rate;
    if (team_.leads() && !options_.folder.empty()) {
      const GivenRate rate(optimizer_);
      folder_.emplace(options_.folder, parts_, weights_, traits()).resume();
      replaced_rate = rate.settle(given_rates_);
    }
    team_.follow_leader(without_constants(parts_));
    if (!team_.leads()) reset_metrics();

    result_.history = History::parse(history_text_);
    if (result_.epochs > 0) {
      const History::Curve& monitored = result_.history.at(monitor_.name);
      for (std::size_t i = 0; i < monitored.steps.size(); ++i) {
        if (stopping_.step(monitored.values[i])) result_.best_epoch = monitored.steps[i];
      }
    }
    if (!is_saved()) return;
    if (const std::int64_t best = result_.best_epoch; best > 0) {
      if (best == result_.epochs && steps_done() == 0) folder_->mend_best(best);
      if (options_.restore_best) folder_->require_best(best);
    }
    say(concat("Resuming the run in ", printable(options_.folder), " after ", place()));
    if (replaced_rate) say(concat("The rate is now ", general(optimizer_.lr()), ", not ", general(*replaced_rate)));
  }

  std::int64_t steps_done() const {
    const std::int64_t samples = loader_.position().sample;
    return samples == 0 ? 0 : (samples - 1) / loader_.options().batch_size + 1;
  }

  std::string place() const {
    if (steps_done() == 0) return concat("epoch ", result_.epochs);
    return concat("step ", steps_done(), " of epoch ", result_.epochs + 1);
  }

  /// False if it was interrupted. Whatever is due is saved before it is shown, since a pipe may be full or closed.
  bool run_epoch() {
    std::int64_t done = steps_done();
    const std::string last = concat(options_.epochs);
    const std::string number = concat(result_.epochs + 1);
    // mpirun gives each process a terminal, even when its own output goes to a file.
    ProgressBar bar(concat("epoch ", std::string(last.size() - number.size(), ' '), number, '/', last), loader_.size(),
                    {.metrics = metrics_, .initial = done, .output = output_, .plain = team_.size() > 1});
    bool goes_on = true;
    loader_.for_each([&](const Values& batch) {
      steps_.train({batch.begin(), batch.end()});
      goes_on = !is_interrupted();
      if (!goes_on || (options_.save_every > 0 && ++done % options_.save_every == 0)) save_within_epoch();
      bar.advance();
      return goes_on;
    });
    if (!goes_on) {
      loader_.continue_epoch();
      return false;
    }

    Readings readings = take_readings("");
    require_finite_cells();
    team_.follow_leader(weights_);  // Running statistics have drifted apart.
    if (options_.validation != nullptr) {
      for (Reading& reading : validate()) readings.push_back(std::move(reading));
    }
    result_.history.add(result_.epochs + 1, readings);
    bar.pause();
    if (options_.after_epoch) call_after_epoch();
    bar.finish(record_epoch());
    return true;
  }

  Readings validate() {
    const KeptModes for_training(weights_);
    for_training.eval();
    // Data that is not sharded must count only once.
    if (team_.leads() || options_.validation->options().shard.count > 1) {
      options_.validation->for_each([&](const Values& batch) {
        steps_.validate({batch.begin(), batch.end()});
        return true;
      });
    }
    Readings readings = take_readings(validation_prefix);
    if (!std::isfinite(readings[0].value)) throw_diverged("the validation loss is NaN or infinite");
    return readings;
  }

  Readings take_readings(const std::string& prefix) {
    team_.pool(metrics_);
    for (const Metric& metric : metrics_) {
      if (prefix + metric.name() != monitor_.name || !has_counted_nothing(metric)) continue;
      detail::fail("fit", "cannot monitor ", printable(monitor_.name), ", which has counted nothing in epoch ",
                   result_.epochs + 1, "; call the metric's update in the loss function");
    }
    Readings readings = read(metrics_, prefix);
    reset_metrics();
    return readings;
  }

  void reset_metrics() const {
    for (Metric& metric : metrics_) metric.reset();
  }

  void call_after_epoch() {
    EpochEnd epoch(result_.epochs + 1, result_.history);
    {
      const KeptModes for_training(weights_);
      options_.after_epoch(epoch);
    }
    for (const auto& step : steps_.compiled) step.recheck();
    reset_metrics();
    was_told_to_stop_ = team_.any(epoch.is_stopping());
    team_.follow_leader(result_.history);
    if (team_.any(folder_.has_value())) require_finite_cells();
  }

  /// Judges the epoch and saves it. Gives all its readings.
  Readings record_epoch() {
    Readings readings = readings_at(result_.history, result_.epochs + 1);
    const auto monitored = std::ranges::find(readings, printable(monitor_.name), &Reading::name);
    if (monitored == readings.end()) {
      detail::fail("fit", "cannot monitor ", printable(monitor_.name), ", which after_epoch has not added in epoch ",
                   result_.epochs + 1);
    }
    ++result_.epochs;
    const bool is_best = stopping_.step(monitored->value);
    if (is_best) result_.best_epoch = result_.epochs;
    if (folder_) {
      folder_->log(result_.epochs, readings, result_.history);
      save_last();
      if (is_best) folder_->save_best(result_.epochs);
    } else if (is_best && options_.restore_best && team_.leads()) {
      best_weights_ = detail::slots_of(weights_, "fit").to_dict();
    }
    return readings;
  }

  void save_within_epoch() {
    team_.pool(metrics_);
    if (!team_.leads()) reset_metrics();
    require_finite_cells();
    if (folder_) save_last();
  }

  void save_last() {
    history_text_ = to_string(result_.history);
    folder_->save_last();
  }

  void require_finite_cells() const {
    const std::string name = finite_check_->first_fault();
    if (team_.any(!name.empty()))
      throw_diverged(concat(name.empty() ? "a tensor of another process" : printable(name), " is NaN or infinite"));
  }

  [[noreturn]] void throw_diverged(const std::string& what) const {
    throw Diverged(concat(
        "fit: ", what, " in epoch ", result_.epochs + 1,
        is_saved() ? concat(", and ", printable(folder_->last_path()), " is the last good checkpoint") : "",
        "; lower the rate from ", general(optimizer_.lr()), ", clip the gradients, or find the op with DetectAnomaly"));
  }

  void restore_best() {
    if (result_.best_epoch == 0) return;
    if (folder_) folder_->load_best(result_.best_epoch);
    if (best_weights_)
      detail::restore(detail::slots_of(weights_, "fit"), *best_weights_, true,
                      {"fit", "the best epoch", "copy", "run"});
    team_.follow_leader(weights_);
  }

  bool is_interrupted() const { return interrupt_ && team_.any(interrupt_->requested()); }

  FitResult end_interrupted() {
    result_.outcome = Outcome::interrupted;
    say(concat("Interrupted after ", place(), is_saved() ? "; saved as " + printable(folder_->last_path()) : ""));
    return std::move(result_);
  }

  FitResult end() {
    const std::string name = printable(monitor_.name);
    const std::string verdict = result_.best_epoch > 0 ? concat(name, " was best in epoch ", result_.best_epoch)
                                                       : concat("no epoch was the best, since ", name, " had no value");
    if (result_.epochs < options_.epochs || was_told_to_stop_) {
      result_.outcome = Outcome::stopped_early;
      say("Stopped early: " + verdict);
    } else if (result_.epochs > 0 && result_.best_epoch == 0) {
      say("Finished: " + verdict);
    }
    return std::move(result_);
  }

  nn::Module& model_;
  optim::Optimizer& optimizer_;
  data::LoaderBase& loader_;
  const FitOptions& options_;
  Team team_;

  FitResult result_;
  std::string history_text_;  ///< as the checkpoint has it, like the next
  std::string given_rates_;
  Mean mean_loss_;
  Metrics metrics_;  ///< the mean loss, then the user's
  Monitor monitor_;
  EarlyStopping stopping_;
  bool was_told_to_stop_ = false;
  std::optional<TensorDict> best_weights_;  ///< if there is no folder to keep them

  Checkpoint parts_;
  Checkpoint weights_;
  Steps steps_;
  std::FILE* output_;
  std::optional<InterruptGuard> interrupt_;
  std::optional<RunFolder> folder_;  ///< only in the process that writes
  std::optional<FiniteCheck> finite_check_;
};

}  // namespace
}  // namespace kindling::train

namespace kindling {

train::FitResult detail::fit(nn::Module& model, optim::Optimizer& optimizer, data::LoaderBase& loader,
                             const BatchLoss& loss, const train::FitOptions& options) {
  train::check_options(loader, options);
  return train::Run(model, optimizer, loader, loss, options).go();
}

}  // namespace kindling
