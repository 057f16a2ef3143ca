#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kindling/gradients.hpp"
#include "kindling/tensor.hpp"

namespace kindling {

/// The device that tracks gradients for float ops on `inner`, and forwards all else untouched. It is the same device
/// on every call, and an autodiff device gives itself.
Device autodiff(Device inner);

/// The gradient of `output` for each of `inputs`, which may be any tracked tensors that it was computed from.
std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs, const GradOptions& options = {});
/// The same for a list of parameters: `grad(loss, model.parameters())`.
template <TensorLike P>
std::vector<Tensor> grad(const Tensor& output, const std::vector<P>& inputs, const GradOptions& options = {}) {
  return grad(output, std::vector<Tensor>(inputs.begin(), inputs.end()), options);
}

/// Process-wide counts of graph nodes.
struct GraphStats {
  std::uint64_t created = 0;
  std::uint64_t alive = 0;
};

/// Counts the nodes of all threads.
GraphStats graph_stats();

/// The graph behind `root` in Graphviz's language. Masks and indices show as the plain data that a node saved.
std::string to_dot(const Tensor& root);

}  // namespace kindling
