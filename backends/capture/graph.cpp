#include "capture/graph.hpp"

#include <cstring>

#include "capture/fusion.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail {
namespace {

std::string list(const std::vector<Value>& values, bool with_types) {
  return listed(values, [=](const Value& x) {
    const std::string name = x.is_scalar ? to_string(load(x.dtype, x.data())) : concat('%', Placeholder::of(x).id);
    return with_types && Placeholder::of(x).source != Placeholder::Source::cell ? concat(name, ' ', x.dtype, x.shape)
                                                                                : name;
  });
}

}  // namespace

Value Graph::add_placeholder(const Shape& shape, DType dtype, Backend* backend, Placeholder::Source source,
                             std::size_t index) {
  Value x;
  static_cast<Layout&>(x) = Layout::dense(shape, dtype);
  x.backend = backend;
  x.storage = StorageRef(new Placeholder);
  Placeholder& placeholder = Placeholder::of(x);
  placeholder.bytes = x.bytes();
  placeholder.recording = recording;
  placeholder.source = source;
  placeholder.index = index;
  placeholder.id = placeholder_count++;
  return x;
}

bool can_throw(OpId id) { return info(id).family == Family::fallible || id == OpId::custom; }

bool is_number(const Array& x, double number) { return x.is_scalar && load(x.dtype, x.data()).as<double>() == number; }

bool same_value(const Array& a, const Array& b) {
  if (static_cast<const Layout&>(a) != b || a.is_scalar != b.is_scalar || a.defined() != b.defined()) return false;
  return a.storage ? Placeholder::of(a).id == Placeholder::of(b).id
                   : std::memcmp(a.immediate, b.immediate, sizeof a.immediate) == 0;
}

std::string name_of(const Instruction& instruction) {
  if (!instruction.stages.empty()) {
    std::string names;
    for (const Instruction& stage : instruction.stages) names += concat(names.empty() ? "" : "+", name_of(stage));
    return names;
  }
  if (!instruction.fusion) return std::string(instruction.op.name());
  if (instruction.fusion->steps.size() == 1) return std::string(name_of(instruction.fusion->steps[0].id));
  std::string name = "fused[";
  for (const Fusion::Step& step : instruction.fusion->steps) name += concat(name_of(step.id), ' ');
  name.back() = ']';
  return name;
}

std::string to_string(const Instruction& instruction) {
  return concat(list(instruction.outputs, true), instruction.outputs.empty() ? "" : " = ", name_of(instruction), '(',
                list(instruction.inputs, false), ')');
}

}  // namespace kindling::detail
