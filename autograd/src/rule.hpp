#pragma once

// A gradient rule is a lambda for each input. Its parameters say what it uses, and only that is saved:
//
//     {OpId::tan, {[](G g, Y y) { return g * (1 + y * y); }}},
//     {OpId::mul, {[](G g, B b) { return g * b; }, [](G g, A a) { return g * a; }}},
//
// Rules are written with ordinary ops, so they can be differentiated in turn. The node sums each result over the axes
// that were broadcast, and gives it the input's dtype.

#include <cstddef>
#include <span>
#include <type_traits>

#include "kindling/detail/op_table.hpp"
#include "kindling/tensor.hpp"

namespace kindling::detail {

/// One step of a backward pass. Every value has its layout; only the saved ones have their elements.
struct Step {
  const Op& op;
  const Tensor& gradient;
  std::span<const Tensor> gradients;  ///< of every output; undefined where none arrived
  std::span<const Value> values;      ///< the inputs, then the outputs
  std::size_t input_count;
  std::size_t input;  ///< whose gradient is wanted
  Values& shared;  ///< empty at first: where one kernel that gives several gradients leaves them for the other inputs

  const Shape& input_shape() const { return values[input].shape; }
  const Shape& shape(std::size_t i) const { return values[i].shape; }
};

/// Bits for what a rule uses: one for each of the first inputs, then one for each output.
inline constexpr int savable_inputs = 8;

template <int I, class T = Tensor>
struct Input : T {
  static constexpr unsigned uses = 1U << I;
  explicit Input(const Step& step) : T(I < step.input_count ? T(step.values[I]) : T()) {}
};

template <int I>
struct Output : Tensor {
  static constexpr unsigned uses = 1U << (savable_inputs + I);
  explicit Output(const Step& step) : Tensor(step.values[step.input_count + I]) {}
};

/// All the inputs and outputs.
struct Everything {
  static constexpr unsigned uses = ~0U;
  explicit Everything(const Step& step)
      : inputs(step.values.first(step.input_count)), outputs(step.values.subspan(step.input_count)) {}

  Inputs inputs, outputs;
};

/// The gradient of the output.
using G = const Tensor&;
/// The inputs and the output. An input that was a host number is a scalar.
using A = const Input<0>&;
using B = const Input<1>&;
using C = const Input<2>&;
using Y = const Output<0>&;

/// The gradient of one input.
class Partial {
 public:
  constexpr Partial() = default;
  template <class F>
  constexpr Partial(F /*rule*/) : Partial(&F::operator()) {}

  unsigned uses = 0;
  Tensor (*compute)(const Step&) = nullptr;

 private:
  template <class P>
  static decltype(auto) argument(const Step& step) {
    if constexpr (std::is_same_v<P, Step>) {
      return step;
    } else if constexpr (std::is_same_v<P, Tensor>) {
      return step.gradient;
    } else {
      return P(step);
    }
  }

  template <class P>
  static constexpr unsigned used_by() {
    if constexpr (requires { P::uses; }) return P::uses;
    return 0;
  }

  template <class F, class Result, class... Parameters>
  constexpr Partial(Result (F::* /*call*/)(const Parameters&...) const)
      : uses((used_by<Parameters>() | ...)),
        compute([](const Step& step) { return Tensor(F()(argument<Parameters>(step)...)); }) {}
};

struct Rule {
  OpId id;
  /// By input. The last one serves any further inputs.
  Partial partials[3];
};

std::span<const Rule> elementwise_rules();
std::span<const Rule> shape_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> layer_rules();

/// Its `compute` is null if the op has no gradient for that input.
const Partial& partial_for(OpId id, std::size_t input);

}  // namespace kindling::detail
