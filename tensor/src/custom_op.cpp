#include "kindling/custom_op.hpp"

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling {

const Value& KernelArgs::checked(const char* role, std::span<const Value> values, std::size_t i,
                                 std::optional<DType> dtype) const {
  if (i >= values.size()) detail::fail(op_.name(), "the kernel asks for ", role, " ", i, " of ", values.size());
  if (dtype && values[i].dtype != *dtype) {
    detail::fail(op_.name(), role, " ", i, " is ", values[i].dtype, ", and the kernel asks for ", *dtype);
  }
  return values[i];
}

CustomOp::CustomOp(CustomOpDefinition definition) {
  if (definition.name.empty()) detail::fail("CustomOp", "it needs a name");
  if (!definition.outputs) detail::fail(definition.name, "a CustomOp needs a shape rule in .outputs");
  if (!definition.cpu && !definition.cuda) detail::fail(definition.name, "a CustomOp needs a .cpu or .cuda kernel");
  definition_ = std::make_shared<const CustomOpDefinition>(std::move(definition));
}

Values CustomOp::run(std::vector<Value> inputs, const std::vector<Kind>& kinds) const {
  for (Value& input : inputs) {
    detail::check_usable(definition_->name, input);
    input = detail::contiguous(input);
  }
  Values outputs = detail::dispatch({OpId::custom, detail::attr::Custom{definition_}}, inputs);
  if (outputs.size() != kinds.size()) {
    detail::fail(definition_->name, "it has ", outputs.size(), " outputs, and the call takes ", kinds.size(),
                 "; name their kinds, as in call<Tensor, BoolTensor>()");
  }
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    if (kind_of(outputs[i].dtype) != kinds[i]) {
      detail::fail(definition_->name, "output ", i, " is ", outputs[i].dtype, ", and the call takes another kind");
    }
  }
  return outputs;
}

}  // namespace kindling
