#include "kindling/custom_gradient.hpp"

#include <algorithm>

#include "kindling/autodiff.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/modes.hpp"
#include "src/graph_node.hpp"

namespace kindling {
namespace detail {
namespace {

using Backward = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// A tensor less its elements.
struct Form {
  explicit Form(const Tensor& x) : shape(x.shape()), dtype(x.dtype()), device(x.device()) {}

  Shape shape;
  DType dtype;
  Device device;
};

class CustomNode final : public GraphNode {
 public:
  CustomNode(Edges edges, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, Backward backward,
             std::string name)
      : GraphNode(Role::interior, std::move(edges)),
        inputs_(inputs.begin(), inputs.end()),
        outputs_(outputs.begin(), outputs.end()),
        backward_(std::make_shared<Backward>(std::move(backward))),
        name_(std::move(name)) {}

  std::string name() const override { return name_; }
  std::size_t output_count() const override { return outputs_.size(); }

  void apply(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results,
             bool retain) override {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Backward> backward = retain ? backward_ : std::move(backward_);
    lock.unlock();
    if (!backward) throw_released();

    std::vector<Tensor> given(gradients.begin(), gradients.end());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const auto& [shape, dtype, device] = outputs_[i];
      if (!given[i].defined()) given[i] = Tensor::zeros(shape, {dtype, device});
    }
    const std::vector<Tensor> returned = (*backward)(given);
    if (returned.size() != inputs_.size()) {
      fail(name_, "its backward returned ", returned.size(), " gradients for ", inputs_.size(), " inputs");
    }
    for (std::size_t i = 0; i < returned.size(); ++i) {
      if (!returned[i].defined()) continue;
      const auto& [shape, dtype, device] = inputs_[i];
      if (returned[i].shape() != shape) {
        fail(name_, "its backward returned shape ", returned[i].shape(), " for input ", i, ", which has shape ", shape);
      }
      if (wanted[i]) results[i] = returned[i].cast(dtype).to_device(device);
    }
  }

 private:
  std::vector<Form> inputs_;
  std::vector<Form> outputs_;
  std::shared_ptr<Backward> backward_;
  std::string name_;
};

}  // namespace
}  // namespace detail

std::vector<Tensor> custom_gradient(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                    detail::Backward backward, const LayerName& name) {
  if (!backward) detail::fail(name.text(), "custom_gradient needs a backward function");
  detail::Edges edges;
  for (const Tensor& input : inputs) {
    detail::check_usable(name.text(), input.raw());
    edges.push_back(input.raw().edge);
  }
  std::vector<Tensor> results;
  for (const Tensor& output : outputs) {
    detail::check_usable(name.text(), output.raw());
    results.push_back(output.detach());
  }
  const auto tracked = std::ranges::find_if(inputs, [](const Tensor& input) { return input.requires_grad(); });
  if (tracked == inputs.end() || !is_grad_enabled()) return results;

  for (Tensor& result : results) {
    if (result.device().is_autodiff()) continue;
    const bool is_beside = result.device().hardware() == tracked->device().hardware();
    result = result.to_device(is_beside ? tracked->device() : autodiff(result.device()));
  }
  const detail::Ref<detail::Node> node(
      detail::needs_node(edges)
          ? new detail::CustomNode(std::move(edges), inputs, results, std::move(backward), name.text())
          : &detail::compiled_result_node());
  for (int i = 0; i < std::ssize(results); ++i) results[i] = Tensor(Value(results[i].raw(), {node, i}));
  return results;
}

Tensor custom_gradient(const Tensor& output, const std::vector<Tensor>& inputs,
                       std::function<std::vector<Tensor>(const Tensor&)> backward, const LayerName& name) {
  detail::Backward for_list;
  if (backward) for_list = [backward = std::move(backward)](const std::vector<Tensor>& g) { return backward(g[0]); };
  return custom_gradient(std::vector{output}, inputs, std::move(for_list), name)[0];
}

}  // namespace kindling
