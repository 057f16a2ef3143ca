#include "kindling/nn/module.hpp"

#include <unordered_set>

#include "kindling/detail/fail.hpp"

namespace kindling {

std::string_view detail::FieldVisitor::take_name(std::string_view& names) {
  std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(name.size() + 1, names.size()));
  name = name.substr(0, name.find_last_not_of(' ') + 1);
  // A template's field may have to be written `this->weight`, or a base's `Base::weight`.
  return name.substr(name.find_last_of(" >:") + 1);
}

std::size_t detail::FieldVisitor::enter(std::string_view name) {
  const std::size_t length = path_.size();
  path_.append(length == 0 ? "" : ".").append(name);
  return length;
}

void detail::FieldVisitor::leave(std::size_t length) { path_.resize(length); }

namespace nn {
namespace {

/// All that is in and under a module.
struct Contents final : detail::FieldVisitor {
  explicit Contents(const Module& root) { visit(root); }

  void on_module(const Module& module) override { modules.push_back(&module); }
  void on_state(const AnyState& state) override { states.emplace_back(path(), state); }
  void on_parameter(const Parameter& parameter) override {
    if (seen.insert(parameter.cell().get()).second) parameters.push_back(parameter.named(path()));
  }

  std::vector<const Module*> modules;
  NamedStates states;
  std::vector<Parameter> parameters;
  std::unordered_set<const detail::Cell*> seen;
};

}  // namespace

std::vector<Parameter> Module::parameters() const { return Contents(*this).parameters; }

NamedStates Module::named_states() const { return Contents(*this).states; }

void Module::to(Device device) {
  for (const auto& [name, state] : named_states()) state.to(device);
}

void Module::to(DType dtype) {
  if (kind_of(dtype) != Kind::floating) detail::fail("to", "a module converts only to a float dtype, not to ", dtype);
  for (const auto& [name, state] : named_states()) {
    if (kind_of(state.dtype()) == Kind::floating) state.to(dtype);
  }
}

void Module::train(bool training) {
  const Contents contents(*this);
  for (const Module* module : contents.modules) module->training_.set(training ? 1 : 0);
}

void Module::freeze(bool frozen) {
  for (const Parameter& parameter : parameters()) parameter.freeze(frozen);
}

}  // namespace nn
}  // namespace kindling
