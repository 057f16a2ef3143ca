#pragma once

#include "kindling/detail/op_table.hpp"
#include "src/function_ref.hpp"

namespace kindling::detail {

/// Copies `from`, which broadcasts and may be a scalar, into the view `to`. If `is_write`, this is the step that
/// changes a `State`, which a pending failure must suppress.
using StridedCopy = FunctionRef<void(const Value& from, const Value& to, bool is_write)>;

/// Does as much of an op as is nothing but copying and filling, which is the same on every backend. Returns whether
/// that was all of it. If a failure may be pending, an assignment keeps the old elements to fall back on.
bool run_copies(const Op& op, Inputs inputs, Inputs outputs, bool failure_may_be_pending, StridedCopy copy);

}  // namespace kindling::detail
