#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kindling/backend.hpp"

namespace kindling::test {

/// A decorator that notes each op on its way down. For one thread at a time.
class OpLog : public Decorator {
 public:
  /// Which elements an op was given. It does not keep them alive.
  struct Input {
    explicit Input(const detail::Array& array) : layout(array), storage(array.storage.get()) {}
    bool operator==(const Input&) const = default;

    detail::Layout layout;
    const detail::Storage* storage;
  };

  struct Call {
    Op op;
    std::vector<Input> inputs;
  };

  using Decorator::Decorator;

  /// A new log over `inner`. Like every backend, it lives until the process ends.
  static OpLog& over(Device inner) { return static_cast<OpLog&>(Device(std::make_shared<OpLog>(inner)).backend()); }

  Values run(const Op& op, std::span<const Value> inputs) override {
    calls.push_back({op, {inputs.begin(), inputs.end()}});
    return inner().run(op, inputs);
  }

  int count(OpId id) const {
    return static_cast<int>(std::ranges::count(calls, id, [](const Call& call) { return call.op.id; }));
  }

  std::vector<Call> calls;
};

}  // namespace kindling::test
