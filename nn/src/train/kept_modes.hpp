#pragma once

#include <utility>
#include <vector>

#include "src/slots.hpp"

namespace kindling::train {

/// Puts every module of some parts back in its mode at the end of a scope, so that a layer that was set apart stays so.
class KeptModes final : detail::FieldVisitor {
 public:
  explicit KeptModes(const Checkpoint& parts) {
    const detail::Slots slots = detail::slots_of(parts, "fit");
    for (const auto& [name, module] : slots.modules) visit(*module);
  }
  ~KeptModes() override {
    for (const auto& [module, was_training] : modes_) module->train(was_training);  // parents come first
  }

  void eval() const {
    for (const auto& [module, was_training] : modes_) module->eval();
  }

 private:
  void on_module(const nn::Module& module) override {
    modes_.emplace_back(const_cast<nn::Module*>(&module), module.is_training());
  }

  std::vector<std::pair<nn::Module*, bool>> modes_;
};

}  // namespace kindling::train
