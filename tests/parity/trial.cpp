#include "trial.hpp"

#include <cstddef>

#include "kindling/compile.hpp"
#include "kindling/gradients.hpp"
#include "kindling/ops/arithmetic.hpp"

namespace kindling::parity {
namespace {

std::string numbered(const char* prefix, std::size_t number) { return prefix + ('.' + std::to_string(number)); }

}  // namespace

std::multimap<std::string, Case>& cases() {
  static std::multimap<std::string, Case> all;
  return all;
}

Trial::Trial(Setting setting) : setting_(std::move(setting)) {
  TensorDict& given = setting_.given;
  for (const std::string& name : given.names()) {
    given.set(name, detail::to_device(given.at(name), setting_.device));
    if (given.metadata.contains(name)) tracked_inputs_.emplace(name, Parameter(given.get(name)).named(name));
  }
}

Tensor Trial::floats(int position) const {
  const std::string name = numbered("input", position);
  const auto tracked = tracked_inputs_.find(name);
  return tracked == tracked_inputs_.end() ? setting_.given.get(name) : tracked->second.value();
}

IntTensor Trial::ints(int position) const { return setting_.given.get<IntTensor>(numbered("input", position)); }

BoolTensor Trial::bools(int position) const { return setting_.given.get<BoolTensor>(numbered("input", position)); }

void Trial::load(nn::Module& module) const {
  module.to(setting_.device);
  module.to(setting_.given.metadata.at("dtype") == "float64" ? DType::f64 : DType::f32);
  const std::string prefix = "state.";
  TensorDict weights;
  for (const auto& [name, value] : setting_.given) {
    if (name.starts_with(prefix)) weights.set(name.substr(prefix.size()), value);
  }
  module.load_state_dict(weights);
}

void Trial::differentiate(const std::function<Outputs()>& forward) { record(forward, {}); }

void Trial::differentiate(nn::Module& module, const std::function<Outputs()>& forward) {
  load(module);
  record(forward, module.parameters());
  for (const auto& [name, value] : module.state_dict()) results.set("state." + name, value);
}

void Trial::record(const std::function<Outputs()>& forward, const std::vector<Parameter>& parameters) {
  std::function both_passes = [&] {
    const std::vector<Tensor> outputs = forward();
    Tensor total;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor term = (outputs[i] * setting_.given.get(numbered("grad_output", i))).sum();
      total = i == 0 ? term : total + term;
    }
    return std::pair(outputs, total.requires_grad() ? total.backward() : Gradients());
  };
  if (is_compiled()) both_passes = compile(both_passes);

  const auto [outputs, gradients] = both_passes();
  for (std::size_t i = 0; i < outputs.size(); ++i) results.set(numbered("output", i), outputs[i]);
  std::vector<Parameter> leaves = parameters;
  for (const auto& [name, input] : tracked_inputs_) leaves.push_back(input);
  for (const Parameter& leaf : leaves) {
    if (const Tensor* gradient = gradients.find(leaf)) results.set("grad." + leaf.name(), *gradient);
  }
}

}  // namespace kindling::parity
