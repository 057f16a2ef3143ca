#include "kindling/train/fit.hpp"

#include <unistd.h>

#include <cerrno>
#include <limits>

#include "kindling/detail/file_input.hpp"
#include "kindling/detail/text_file.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/train/early_stopping.hpp"
#include "kindling/train/interrupt.hpp"
#include "kindling/train/progress_bar.hpp"
#include "kindling/train/tensorboard.hpp"
#include "src/slots.hpp"
#include "src/train/fit_options.hpp"
#include "src/train/steps.hpp"
#include "src/train/team.hpp"

namespace kindling::train {
namespace {

using detail::concat;
using detail::printable;

/// Puts every module back in its mode at the end of a scope, so that a layer that was set apart stays so.
class KeptModes final : detail::FieldVisitor {
 public:
  explicit KeptModes(nn::Module& model) { visit(model); }
  ~KeptModes() override {
    for (const auto& [module, was_training] : modes_) module->train(was_training);  // parents come first
  }

 private:
  void on_module(const nn::Module& module) override {
    modes_.emplace_back(const_cast<nn::Module*>(&module), module.is_training());
  }

  std::vector<std::pair<nn::Module*, bool>> modes_;
};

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
        steps_(make_steps(optimizer, loss, mean_loss_, parts_, options)),
        progress_(team_.leads() ? options.progress : nullptr),
        writes_(team_.leads() && !options.folder.empty()) {}

  FitResult go() && {
    const KeptModes as_given(model_);
    if (!model_.is_training()) model_.train();
    if (options_.handle_interrupt) interrupt_.emplace();
    resume();
    const OwnRandomness apart(team_.rank());
    try {
      while (result_.epochs < options_.epochs && !stopping_.should_stop()) {
        if (is_interrupted() || !run_epoch()) return end_interrupted();
      }
    } catch (const Error& error) {
      if (error.what() == std::string_view(loss_is_not_finite)) throw_diverged(error.what());
      throw;
    }
    return end();
  }

 private:
  std::string path(const char* name) const { return concat(options_.folder, '/', name); }
  std::string last_path() const { return path("last.safetensors"); }
  std::string best_path() const { return path("best.safetensors"); }

  void say(const std::string& line) const {
    if (progress_ == nullptr) return;
    std::fputs((line + '\n').c_str(), progress_);
    std::fflush(progress_);
  }

  Checkpoint parts_to_save() {
    Checkpoint parts = {{"model", model_},          {"optimizer", optimizer_},
                        {"loader", loader_},        {"rng", default_generator()},
                        {"epochs", result_.epochs}, {"history", history_text_},
                        {"monitor", saved_monitor_}};
    if (options_.validation != nullptr) parts.emplace_back("validation", *options_.validation);
    for (std::size_t i = 0; i < metrics_.size(); ++i) parts.emplace_back(concat("metrics.", i), metrics_[i].get());
    parts.insert(parts.end(), options_.parts.begin(), options_.parts.end());
    detail::slots_of(parts, "fit");  // so that a name that cannot be saved is refused now
    return parts;
  }

  void resume() {
    reset_metrics();
    history_text_ = to_string(result_.history);
    saved_monitor_ = printable(monitor_.name);
    const Checkpoint variables = without_constants(parts_);
    if (writes_) {
      detail::create_folders("fit", options_.folder);
      is_saved_ = ::access(last_path().c_str(), F_OK) == 0 || errno != ENOENT;
    }
    try {
      if (is_saved_) load(last_path(), variables);
      if (saved_monitor_ != printable(monitor_.name))
        detail::fail("monitor", "its best epoch was chosen by ", saved_monitor_, ", not by ", printable(monitor_.name));
    } catch (const Error& error) {
      detail::fail("fit", "cannot resume the run in ", printable(options_.folder),
                   "; to start anew, delete it or name another folder\n", error.what());
    }
    team_.follow_leader(variables);
    if (!team_.leads()) reset_metrics();

    result_.history = History::parse(history_text_);
    if (result_.epochs > 0) {
      const History::Curve& monitored = result_.history.at(monitor_.name);
      for (std::size_t i = 0; i < monitored.steps.size(); ++i) {
        if (stopping_.step(monitored.values[i])) result_.best_epoch = monitored.steps[i];
      }
    }
    if (is_saved_) say(concat("Resuming the run in ", printable(options_.folder), " after ", place()));
  }

  std::int64_t steps_done() const {
    const std::int64_t samples = loader_.position().sample;
    return samples == 0 ? 0 : (samples - 1) / loader_.options().batch_size + 1;
  }

  std::string place() const {
    if (steps_done() == 0) return concat("epoch ", result_.epochs);
    return concat("step ", steps_done(), " of epoch ", result_.epochs + 1);
  }

  /// False if it was interrupted.
  bool run_epoch() {
    std::int64_t done = steps_done();
    const std::string last = concat(options_.epochs);
    const std::string number = concat(result_.epochs + 1);
    ProgressBar bar(concat("epoch ", std::string(last.size() - number.size(), ' '), number, '/', last), loader_.size(),
                    {.metrics = metrics_, .initial = done, .stream = progress_});
    bool goes_on = true;
    loader_.for_each([&](const Values& batch) {
      steps_.train({batch.begin(), batch.end()});
      bar.advance();
      goes_on = !is_interrupted();
      if (!goes_on || (options_.save_every > 0 && ++done % options_.save_every == 0)) save_within_epoch();
      return goes_on;
    });
    if (!goes_on) {
      loader_.continue_epoch();
      return false;
    }

    Readings readings = take_readings("");
    require_finite_weights();
    team_.follow_leader({{"model", model_}});  // Running statistics have drifted apart.
    if (options_.validation != nullptr) {
      for (Reading& reading : validate()) readings.push_back(std::move(reading));
    }
    bar.finish(readings);
    record_epoch(readings);
    return true;
  }

  Readings validate() {
    const KeptModes for_training(model_);
    model_.eval();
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
    Readings readings = read(metrics_, prefix);
    reset_metrics();
    return readings;
  }

  void reset_metrics() const {
    for (Metric& metric : metrics_) metric.reset();
  }

  // The last checkpoint is written last, so a run that dies among these files does the epoch again, and mends them.
  void record_epoch(const Readings& readings) {
    History& history = result_.history;
    history.add(++result_.epochs, readings);
    if (stopping_.step(history.at(monitor_.name).values.back())) {
      result_.best_epoch = result_.epochs;
      if (writes_) save(best_path(), model_);
      if (options_.restore_best && options_.folder.empty()) best_weights_ = model_.state_dict();
    }
    if (options_.after_epoch) options_.after_epoch(history);
    if (!writes_) return;
    if (!events_) events_.emplace(options_.folder);
    events_->add(result_.epochs, readings);
    history.save_csv(path("history.csv"));
    history.save_svg(path("curves.svg"));
    save_last();
  }

  void save_within_epoch() {
    team_.pool(metrics_);
    if (!team_.leads()) reset_metrics();
    require_finite_weights();
    if (writes_) save_last();
  }

  void save_last() {
    history_text_ = to_string(result_.history);
    save(last_path(), parts_);
    is_saved_ = true;
  }

  /// A gradient can be NaN although its loss is not, and no later loss has had the chance to show it.
  void require_finite_weights() const {
    for (const Parameter& parameter : optimizer_.parameters()) {
      if (!parameter.is_frozen() && !isfinite(parameter).all().item())
        throw_diverged(concat("the parameter ", printable(parameter.name()), " is NaN or infinite"));
    }
  }

  [[noreturn]] void throw_diverged(const std::string& what) const {
    throw Diverged(concat("fit: ", what, " in epoch ", result_.epochs + 1,
                          is_saved_ ? concat(", and ", printable(last_path()), " is the last good checkpoint") : "",
                          "; lower the rate, clip the gradients, or find the op with DetectAnomaly"));
  }

  bool is_interrupted() const { return interrupt_ && team_.any(interrupt_->requested()); }

  FitResult end_interrupted() {
    result_.outcome = Outcome::interrupted;
    say(concat("Interrupted after ", place(), is_saved_ ? "; saved as " + printable(last_path()) : ""));
    return std::move(result_);
  }

  FitResult end() {
    if (result_.epochs < options_.epochs) {
      result_.outcome = Outcome::stopped_early;
      say(concat("Stopped early: ", printable(monitor_.name), " was best in epoch ", result_.best_epoch));
    }
    if (options_.restore_best && result_.best_epoch > 0) {
      if (writes_) load(best_path(), model_);
      if (best_weights_) model_.load_state_dict(*best_weights_);
      team_.follow_leader({{"model", model_}});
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
  std::string saved_monitor_;
  Mean mean_loss_;
  Metrics metrics_;  ///< the mean loss, then the user's
  Monitor monitor_;
  EarlyStopping stopping_;
  std::optional<TensorDict> best_weights_;  ///< if there is no folder to keep them

  Checkpoint parts_;
  Steps steps_;
  std::optional<InterruptGuard> interrupt_;
  std::FILE* progress_;
  bool writes_;
  bool is_saved_ = false;
  std::optional<TensorBoardLog> events_;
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
