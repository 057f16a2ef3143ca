#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/gradients.hpp"
#include "kindling/parameter.hpp"

namespace kindling::optim {

/// The rate for each step, counted from 0, as a tensor of one element computed on the device.
using Schedule = std::function<Tensor(const IntTensor& step)>;

/// A number, or a schedule.
struct LearningRate {
  LearningRate(double value) : value(value) {}
  template <class F>
    requires std::is_invocable_r_v<Tensor, F&, const IntTensor&>
  LearningRate(F schedule) : schedule(std::move(schedule)) {}

  double value = 0;
  Schedule schedule;
};

/// Parameters that share settings.
struct Group {
  std::vector<Parameter> params = {};
  double lr_scale = 1;
  std::optional<double> weight_decay = std::nullopt;  ///< by default the optimizer's
};

/// What an optimizer works on: a list of parameters, or of groups.
struct Groups : std::vector<Group> {
  Groups(std::vector<Parameter> params);
  Groups(std::initializer_list<Parameter> params);
  Groups(std::vector<Group> groups);
  Groups(std::initializer_list<Group> groups);
};

/// The base of optimizers. A new one makes its cells with `add_state` and overrides `update`.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  virtual ~Optimizer();

  /// Updates each parameter that has a gradient, and ignores other gradients. Throws if there is nothing to update.
  void step(const Gradients& gradients);

  /// Sets the rate from the next step on, compiled or not, in place of any schedule. Throws inside `compile`.
  void set_lr(double lr);
  /// The rate of the next step, read on the host.
  double lr() const;

  /// Every cell of this optimizer. Those that belong to a parameter start with its name, or else its position.
  virtual NamedStates named_states() const;
  /// The same, with a name for each of `parameters()` in the place of its own. An empty one changes nothing.
  NamedStates named_states_as(const std::vector<std::string>& names) const;
  /// Those of all groups, in order.
  std::vector<Parameter> parameters() const;

 protected:
  /// One parameter's share of a step.
  struct Update {
    std::size_t index;  ///< of its cell in what `add_state` returned
    const Parameter& parameter;
    const Tensor& gradient;
    double lr_scale;
    double weight_decay;
  };

  /// Throws if there is no parameter, if one is in two groups, or if a setting is negative.
  Optimizer(std::string name, const Groups& groups, LearningRate lr, double weight_decay);

  /// A cell of zeros for each parameter, of its shape, saved under `name`.
  std::vector<State<Tensor>> add_state(const std::string& name);
  /// An i64 cell of rank 0 for each parameter.
  std::vector<State<IntTensor>> add_counter(const std::string& name);

  /// Assigns the new values. Nothing is tracked meanwhile. `lr` has rank 0, and may be of any float dtype.
  virtual void update(std::span<const Update> updates, const Tensor& lr) = 0;

  /// The rate for one parameter: scaled for its group, on its device, and in its dtype (f32 for the 16-bit floats).
  static Tensor rate_for(const Update& update, const Tensor& lr);

  /// Counts a step. Only for an optimizer with a `step` of its own.
  void advance_schedule();

 private:
  struct Member {
    Parameter parameter;
    double lr_scale;
    double weight_decay;
    NamedStates states;
  };

  struct Scheduled {
    Schedule rate;
    State<IntTensor> step;
    State<BoolTensor> is_on;  ///< until `set_lr`; a cell, so that checkpoints have it
  };

  NamedStates rate_states() const;
  NamedStates member_states(const std::vector<std::string>& names) const;
  Tensor next_lr() const;
  void follow_parameters();

  std::string name_;
  std::vector<Member> members_;
  State<Tensor> lr_;
  std::optional<Scheduled> scheduled_;
};

}  // namespace kindling::optim
