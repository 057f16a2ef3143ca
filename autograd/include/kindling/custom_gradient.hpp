#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "kindling/gradients.hpp"
#include "kindling/tensor.hpp"

namespace kindling {

/// What errors and graphs call a piece of your code: the name you give, or else its file and line.
class LayerName {
 public:
  LayerName(const char* name) : text_(name) {}
  LayerName(std::string name) : text_(std::move(name)) {}

  static LayerName here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return std::string(file) + ":" + std::to_string(line);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// `output` with its own history dropped, and `backward` as the way from its gradient to those of `inputs`.
/// `backward` returns one gradient for each input, of that input's shape; `Tensor()` stands for none. It captures
/// whatever else it needs, by value. If it is written with tensor ops, higher derivatives follow.
Tensor custom_gradient(const Tensor& output, const std::vector<Tensor>& inputs,
                       std::function<std::vector<Tensor>(const Tensor&)> backward,
                       const LayerName& name = LayerName::here());

/// The same for several outputs. `backward` gets a gradient for each: zeros for one that was not used.
std::vector<Tensor> custom_gradient(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                    std::function<std::vector<Tensor>(const std::vector<Tensor>&)> backward,
                                    const LayerName& name = LayerName::here());

}  // namespace kindling
