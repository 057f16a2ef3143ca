#include "kindling/nn/linear.hpp"

#include "kindling/detail/building_blocks.hpp"
#include "src/default_weights.hpp"

namespace kindling::nn {

Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  Value all[] = {x.raw(), weight.raw(), bias ? bias->raw() : Value()};
  const std::span<Value> inputs(all, bias ? 3 : 2);
  detail::promote_for_product("linear", inputs);
  if (x.dim() == 0 || weight.dim() != 2 || x.size(-1) != weight.size(1)) {
    detail::fail("linear", "cannot apply the weight ", weight.shape(), " to the input ", x.shape(),
                 ": they must be [out, in] and [..., in]");
  }
  if (x.dim() == 2) return Tensor(std::move(detail::dispatch(OpId::linear, inputs)[0]));
  inputs[0] = detail::as_rows(inputs[0], 1);
  return Tensor(detail::dispatch(OpId::linear, inputs)[0]).reshape(detail::with_size(x.shape(), -1, weight.size(0)));
}

Linear::Linear(Dim in_features, Dim out_features, const LinearOptions& options)
    : weight(uniform_for_fan_in("Linear", {out_features, in_features}, in_features)) {
  if (options.bias) bias.emplace(uniform_for_fan_in("Linear", {out_features}, in_features));
}

Tensor Linear::operator()(const Tensor& x) const { return bias ? linear(x, weight, bias->value()) : linear(x, weight); }

}  // namespace kindling::nn
