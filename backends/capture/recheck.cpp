// The safety net: a plan freezes whatever its function captured, so the function is recorded again and compared.

#include <algorithm>

#include "capture/recorder.hpp"
#include "kindling/backend.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail {
namespace {

[[noreturn]] void report(std::string_view op, std::string_view change) {
  fail("compile", "the function does not do what it did when it was recorded: at ", op, ", ", change,
       ". What a compiled function captures is frozen; pass it in as an argument, or keep it in a State");
}

std::vector<std::byte> contents(const Array& bytes) {
  std::vector<std::byte> host(bytes.bytes());
  bytes.backend->copy(host.data(), bytes.data(), host.size(), Transfer::to_host);
  return host;
}

class Comparison {
 public:
  Comparison(const Graph& first, const Graph& again)
      : first_(first), again_(again), compared_(first.constants.size()) {}

  void values(std::string_view op, Inputs before, Inputs now) {
    if (before.size() != now.size()) report(op, "the number of tensors has changed");
    for (std::size_t i = 0; i < before.size(); ++i) value(op, before[i], now[i]);
  }

 private:
  void value(std::string_view op, const Value& before, const Value& now) {
    if (!same_value(before, now) && before.is_scalar && now.is_scalar) {
      report(op,
             concat("the number ", load(before.dtype, before.data()), " has changed to ", load(now.dtype, now.data())));
    }
    if (!same_value(before, now) || (before.storage && !same_source(Placeholder::of(before), Placeholder::of(now)))) {
      report(op, "a captured tensor has changed");
    }
    if (before.backend != now.backend) report(op, "a device has changed");
  }

  bool same_source(const Placeholder& before, const Placeholder& now) {
    const std::size_t i = before.index;
    if (before.source != now.source || i != now.index) return false;
    switch (before.source) {
      case Placeholder::Source::cell: return first_.cells[i].cell == again_.cells[i].cell;
      case Placeholder::Source::position: return first_.streams[i].stream == again_.streams[i].stream;
      case Placeholder::Source::constant: {
        if (compared_[i]) return true;
        compared_[i] = true;
        const Array& old_value = first_.constants[i].value;
        const Array& new_value = again_.constants[i].value;
        return old_value.storage == new_value.storage || contents(old_value) == contents(new_value);
      }
      default: return true;
    }
  }

  const Graph& first_;
  const Graph& again_;
  std::vector<bool> compared_;
};

std::vector<std::pair<FlagRef, int>> flags_changed_by(const Graph& graph) {
  std::vector<std::pair<FlagRef, int>> changes;
  for (const auto& [flag, before, after] : graph.guards) {
    if (after != before) changes.emplace_back(flag, after);
  }
  return changes;
}

}  // namespace

void check_unchanged(const Graph& first, const Graph& again) {
  Comparison compare(first, again);
  const std::size_t common = std::min(first.instructions.size(), again.instructions.size());
  for (std::size_t i = 0; i < common; ++i) {
    const Instruction& before = first.instructions[i];
    const Instruction& now = again.instructions[i];
    if (before.op.id != now.op.id) report(before.op.name(), concat("the op has changed to ", now.op.name()));
    if (!is_same_op(before.op, now.op)) report(before.op.name(), "a size or setting has changed");
    compare.values(before.op.name(), before.inputs, now.inputs);
  }
  if (first.instructions.size() > common) report(first.instructions[common].op.name(), "the op is gone");
  if (again.instructions.size() > common) report(again.instructions[common].op.name(), "there is a new op");
  compare.values("the result", first.results.values, again.results.values);
  if (first.results.structure != again.results.structure) report("the result", "its tensors are arranged otherwise");
  if (flags_changed_by(first) != flags_changed_by(again)) report("a Flag", "what it is set to has changed");
}

}  // namespace kindling::detail
