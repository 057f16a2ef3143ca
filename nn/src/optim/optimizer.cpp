#include "kindling/optim/optimizer.hpp"

#include <map>
#include <set>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"
#include "src/settings.hpp"

namespace kindling::optim {

Groups::Groups(std::vector<Parameter> params) : vector{Group{.params = std::move(params)}} {}
Groups::Groups(std::initializer_list<Parameter> params) : Groups(std::vector(params)) {}
Groups::Groups(std::vector<Group> groups) : vector(std::move(groups)) {}
Groups::Groups(std::initializer_list<Group> groups) : vector(groups) {}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

Optimizer::Optimizer(std::string name, const Groups& groups, LearningRate lr, double weight_decay)
    : name_(std::move(name)) {
  std::set<const detail::Cell*> seen;
  for (const Group& group : groups) {
    const double scale = not_negative(name_, "lr_scale", group.lr_scale);
    const double decay = not_negative(name_, "weight_decay", group.weight_decay.value_or(weight_decay));
    std::set<const detail::Cell*> seen_here;
    for (const Parameter& parameter : group.params) {
      if (!seen_here.insert(parameter.cell().get()).second) continue;
      if (!seen.insert(parameter.cell().get()).second)
        detail::fail(name_, "the parameter ", parameter.name(), " is in two groups");
      members_.push_back({parameter, scale, decay, {}});
    }
  }
  if (members_.empty()) detail::fail(name_, "got no parameters");
  const Device device = members_[0].parameter.device();
  lr_ = State(Tensor::full({}, not_negative(name_, "lr", lr.value), {.dtype = DType::f64, .device = device}));
  if (lr.schedule)
    scheduled_ = {std::move(lr.schedule), IntTensor::zeros({}, {.device = device}),
                  BoolTensor::ones({}, {.device = device})};
}

std::vector<State<Tensor>> Optimizer::add_state(const std::string& name) {
  std::vector<State<Tensor>> states;
  for (Member& member : members_) {
    const Parameter& p = member.parameter;
    member.states.emplace_back(name, states.emplace_back(Tensor::zeros(p.shape(), {p.dtype(), p.device()})));
  }
  return states;
}

std::vector<State<IntTensor>> Optimizer::add_counter(const std::string& name) {
  std::vector<State<IntTensor>> counters;
  for (Member& member : members_) {
    member.states.emplace_back(name,
                               counters.emplace_back(IntTensor::zeros({}, {.device = member.parameter.device()})));
  }
  return counters;
}

NamedStates Optimizer::rate_states() const {
  if (!scheduled_) return {{"lr", lr_}};
  return {{"lr", lr_}, {"schedule_step", scheduled_->step}, {"schedule_is_on", scheduled_->is_on}};
}

NamedStates Optimizer::member_states(const std::vector<std::string>& names) const {
  NamedStates named;
  std::set<std::string> taken(names.begin(), names.end());
  for (std::size_t i = 0; i < members_.size(); ++i) {
    std::string prefix = names[i];
    if (prefix.empty()) {
      // Two models may use the same names, and a bare parameter has none.
      prefix = members_[i].parameter.name();
      if (prefix.empty() || !taken.insert(prefix).second) prefix += detail::concat(prefix.empty() ? "" : ".", i);
    }
    for (const auto& [name, state] : members_[i].states) named.emplace_back(detail::concat(prefix, '.', name), state);
  }
  return named;
}

NamedStates Optimizer::named_states() const {
  NamedStates named = rate_states();
  for (auto& entry : member_states(std::vector<std::string>(members_.size()))) named.push_back(std::move(entry));
  return named;
}

NamedStates Optimizer::named_states_as(const std::vector<std::string>& names) const {
  if (names.size() != members_.size()) {
    detail::fail(name_, "got ", names.size(), " names for ", members_.size(), " parameters");
  }
  std::map<const detail::Cell*, std::string> new_names;
  for (const auto& [name, state] : member_states(names)) new_names.emplace(state.cell().get(), name);
  NamedStates named = named_states();  // a subclass may have more
  for (auto& [name, state] : named) {
    if (const auto found = new_names.find(state.cell().get()); found != new_names.end()) name = found->second;
  }
  return named;
}

std::vector<Parameter> Optimizer::parameters() const {
  std::vector<Parameter> all;
  all.reserve(members_.size());
  for (const Member& member : members_) all.push_back(member.parameter);
  return all;
}

void Optimizer::set_lr(double lr) {
  detail::forbid_while_recording("set_lr", "cannot set the rate",
                                 "call it between steps, or give the optimizer a schedule");
  lr_.assign(Tensor::full({}, not_negative("set_lr", "lr", lr), {.dtype = DType::f64, .device = lr_.device()}));
  if (scheduled_) scheduled_->is_on.assign(BoolTensor::zeros({}, {.device = lr_.device()}));
}

double Optimizer::lr() const { return next_lr().item(); }

Tensor Optimizer::next_lr() const {
  if (!scheduled_) return lr_.value();
  const Tensor lr = scheduled_->rate(scheduled_->step.value());
  if (!lr.defined() || lr.numel() != 1)
    detail::fail(name_, "the schedule must give one element, and gave shape ", lr.shape());
  return where(scheduled_->is_on.value(), lr.reshape({}).to_device(lr_.device()), lr_.value());
}

// A model may be moved after its optimizer was made. That is no part of a step, so a recording must not see it.
void Optimizer::follow_parameters() {
  const detail::Unintercepted now;
  for (const Member& member : members_) {
    const Device device = member.parameter.device();
    const DType dtype = member.parameter.dtype();
    for (const auto& [name, state] : member.states) {
      state.to(device);
      if (kind_of(state.dtype()) == Kind::floating) state.to(dtype);
    }
  }
  if (const Device device = members_[0].parameter.device(); lr_.device() != device) {
    for (const auto& [name, state] : rate_states()) state.to(device);
  }
}

Tensor Optimizer::rate_for(const Update& update, const Tensor& lr) {
  const Tensor scaled = update.lr_scale == 1 ? lr : lr * update.lr_scale;
  return scaled.cast(detail::compute_dtype(update.parameter.dtype())).to_device(update.parameter.device());
}

void Optimizer::step(const Gradients& gradients) {
  follow_parameters();
  const NoGrad untracked;
  std::vector<Update> updates;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const auto& [parameter, lr_scale, weight_decay, states] = members_[i];
    if (const Tensor* gradient = gradients.find(parameter))
      updates.push_back({i, parameter, *gradient, lr_scale, weight_decay});
  }
  if (updates.empty()) {
    detail::fail(name_, "none of the ", gradients.size(),
                 " gradients belongs to this optimizer's parameters; are they ",
                 "the model's, on an autodiff() device, and not frozen?");
  }
  update(updates, next_lr());
  advance_schedule();
}

void Optimizer::advance_schedule() {
  if (scheduled_) scheduled_->step.assign(scheduled_->step.value() + 1);
}

}  // namespace kindling::optim
