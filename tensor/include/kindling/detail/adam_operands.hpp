#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace kindling::detail {

/// Where the `adam` op has its operands: a run for each role, with one for every parameter, and then the rate and
/// perhaps a factor for the gradients. Its outputs are the runs before the gradients'. In a GPU's plan, bf16 copies
/// of the first parameters may follow those.
struct AdamOperands {
  enum Role : std::uint8_t { parameter, mean, square, step, gradient };
  static constexpr std::size_t roles = gradient + 1;

  static AdamOperands among(std::size_t inputs) { return {inputs / roles, inputs % roles == 2}; }

  std::size_t at(std::size_t role, std::size_t i) const { return role * count + i; }
  std::size_t rate() const { return roles * count; }
  std::size_t factor() const { return rate() + 1; }
  std::size_t outputs() const { return at(gradient, 0); }
  template <class Inputs>
  auto gradients_in(Inputs& inputs) const {
    return std::span(inputs).subspan(at(gradient, 0), count);
  }

  std::size_t count;
  bool has_factor = false;
};

}  // namespace kindling::detail
