#include "kindling/detail/dispatch.hpp"

#include <algorithm>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/hardware.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/detail/value_ops.hpp"
#include "kindling/modes.hpp"
#include "src/op_rules.hpp"

namespace kindling {

Device detail::Array::device() const {
  if (!defined() || !backend) detail::fail("device", "the tensor is undefined; give it a value first");
  return backend->device();
}

namespace detail {
namespace {

int depth(const Backend* backend) { return backend->decorated() ? 1 + depth(backend->decorated()) : 0; }

/// The backend that runs an op on tensors of both: the one that tracks gradients, or else the more decorated.
Backend* outer(const Op& op, Backend* a, Backend* b) {
  if (!a || !b || a == b) return a ? a : b;
  if (&a->hardware() != &b->hardware() && op.id != OpId::to_device) {
    fail(op.name(), "the inputs are on ", a->hardware().name(), " and ", b->hardware().name(),
         "; move one with to_device()");
  }
  if (a->is_autodiff() != b->is_autodiff()) return a->is_autodiff() ? a : b;
  return depth(b) > depth(a) ? b : a;
}

bool has_decomposition(const Op& op, Inputs inputs) {
  const auto decomposition = info(op.id).decomposition;
  return decomposition == decompositions::in_f32 ? is_narrow(inputs[0]) : decomposition != nullptr;
}

Values run_decomposition(const Op& op, Inputs inputs) {
  infer(op, inputs);
  const Autocast dtypes_are_settled(DType::f32);
  return info(op.id).decomposition(op, inputs);
}

bool is_plainly_usable(const Array& array) { return array.storage ? array.storage->recording == 0 : array.is_scalar; }

}  // namespace

void check_usable(std::string_view who, const Array& array) {
  if (!array.defined()) fail(who, "the tensor is undefined; give it a value first");
  if (!is_plainly_usable(array) && array.storage->recording != current_recording()) {
    fail(who, "this tensor is a placeholder that escaped from compile(), and has no elements; ",
         "return it from the compiled function, or assign it to a State");
  }
}

const char* tensor_type_name(Kind kind) {
  if (kind == Kind::floating) return "Tensor";
  return kind == Kind::integer ? "IntTensor" : "BoolTensor";
}

void throw_wrong_kind(const Array& array, Kind wanted) {
  fail(tensor_type_name(wanted), "cannot hold ", array.dtype, "; that needs the kind ",
       tensor_type_name(kind_of(array.dtype)));
}

bool lacks_kernel(const Hardware& hardware, const Op& op, Inputs inputs) {
  return has_decomposition(op, inputs) && !hardware.has_kernel(op.id, inputs[0].dtype);
}

bool is_decomposed(const Op& op, Inputs inputs) {
  if (!has_decomposition(op, inputs)) return false;
  // Empty inputs go this way too, so that the layers' kernels need no special cases for them.
  const bool has_empty = !op.writes_state && std::ranges::any_of(inputs, [](const Value& x) { return x.numel() == 0; });
  return has_empty || thread_modes().decompose || lacks_kernel(inputs[0].backend->hardware(), op, inputs);
}

Values dispatch(const Op& op, Inputs inputs, Backend* also) {
  Backend* backend = nullptr;
  for (const Value& input : inputs) {
    if (!is_plainly_usable(input)) check_usable(op.name(), input);
    if (input.backend != backend) backend = backend ? outer(op, backend, input.backend) : input.backend;
  }
  if (also) backend = outer(op, backend, also);
  if (!backend) backend = &Device::cpu().backend();

  Values outputs = is_decomposed(op, inputs) ? run_decomposition(op, inputs) : backend->run(op, inputs);
  for (Value& output : outputs) output.backend = op.id == OpId::to_device ? also : backend;
  return outputs;
}

void check(const Value& condition, const char* message) {
  dispatch({OpId::check, attr::Check{message}}, {&condition, 1});
}

}  // namespace detail
}  // namespace kindling
