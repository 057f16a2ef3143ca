#include "tensor/function.hpp"

#include <stdexcept>

#include "kindling/compile.hpp"

namespace kindling::test {

void Function::add(std::initializer_list<Slot> slots, std::function<Results(const Operands&)> call) {
  overloads_.push_back({slots, std::move(call)});
}

const Function::Overload& Function::overload(Kind kind) const {
  for (const Overload& candidate : overloads_) {
    if (candidate.slots[0].kind == kind) return candidate;
  }
  throw std::logic_error("the function takes no tensor of this kind");
}

Results Function::operator()(const Operands& operands) const {
  return (overloads_.size() == 1 ? overloads_[0] : overload(kind_of(operands.at(0).tensor.dtype))).call(operands);
}

Erased compile_erased(const Erased& f) {
  struct Callable : detail::CompiledFunction {
    using CompiledFunction::call;
    using CompiledFunction::CompiledFunction;
  };
  static constexpr auto pack = [](const Results& values) {
    detail::Packed packed;
    for (const Value& value : values) packed.values.push_back(value);
    return packed;
  };
  static constexpr auto unpack = [](const detail::Packed& packed) {
    return Results(packed.values.begin(), packed.values.end());
  };
  const Callable compiled([f](const detail::Packed& arguments) { return pack(f(unpack(arguments))); }, {});
  return [compiled](const Results& arguments) { return unpack(compiled.call(pack(arguments))); };
}

}  // namespace kindling::test
