#pragma once

// Kindling's half of a parity case. PyTorch's half has the same name, in the Python file next to it, and supplies the
// weights and the inputs:
//
//     PARITY_CASE(linear) { differentiate(nn::Linear{5, 3}); }
//     PARITY_CASE(mse_loss) { differentiate([&] { return nn::mse_loss(floats(0), floats(1)); }); }

#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/nn/module.hpp"

namespace kindling::parity {

/// The conditions of one run of a case.
struct Setting {
  TensorDict given;  ///< what PyTorch's half wrote
  Device device;
  bool compiled;
};

/// What a case computes: one tensor, or a vector of them.
struct Outputs : std::vector<Tensor> {
  Outputs(const Tensor& output) : vector{output} {}
  Outputs(std::vector<Tensor> outputs) : vector(std::move(outputs)) {}
};

/// What a case's body can use without saying.
class Trial {
 public:
  explicit Trial(Setting setting);

  /// The inputs, by their position in PyTorch's call. A float one is tracked if it is there.
  Tensor floats(int position) const;
  IntTensor ints(int position) const;
  BoolTensor bools(int position) const;

  /// Records the outputs of `forward`, and the gradient of every tracked input.
  void differentiate(const std::function<Outputs()>& forward);
  /// The same for a call of `module`, which first gets PyTorch's weights. It also records the gradient of every
  /// parameter, and the module's state after the call.
  void differentiate(nn::Module& module, const std::function<Outputs()>& forward);
  /// The same for a layer that takes one float input.
  template <class Layer>
    requires std::is_base_of_v<nn::Module, Layer>
  void differentiate(Layer layer) {
    differentiate(layer, [&] { return layer(floats(0)); });
  }

  /// Gives `module` this run's device and dtype, and PyTorch's weights.
  void load(nn::Module& module) const;
  bool is_compiled() const { return setting_.compiled; }

  /// What is compared with PyTorch's results, name by name.
  TensorDict results;

 private:
  void record(const std::function<Outputs()>& forward, const std::vector<Parameter>& parameters);

  Setting setting_;
  std::map<std::string, Parameter> tracked_inputs_;
};

using Case = TensorDict (*)(const Setting&);

/// Every case that `PARITY_CASE` has defined. Two may have one name, which the Python half reports.
std::multimap<std::string, Case>& cases();

}  // namespace kindling::parity

/// `PARITY_CASE` with the members of `Fixture`, which derives from `Trial`.
#define PARITY_CASE_WITH(Fixture, name)                                   \
  struct name##_case : Fixture {                                          \
    using Fixture::Fixture;                                               \
    void run();                                                           \
  };                                                                      \
  const auto name##_entry = cases().emplace(#name, [](const Setting& s) { \
    name##_case trial(s);                                                 \
    trial.run();                                                          \
    return trial.results;                                                 \
  });                                                                     \
  void name##_case::run()

/// For use inside `namespace kindling::parity`.
#define PARITY_CASE(name) PARITY_CASE_WITH(Trial, name)
