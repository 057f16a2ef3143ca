#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "kindling/op.hpp"
#include "kindling/scalar.hpp"
#include "kindling/value.hpp"

namespace kindling::detail {

using Inputs = std::span<const Value>;

/// The kinds that an op takes. `bits` are ints and bools.
enum class Accepts : std::uint8_t { floats, ints, numbers, bits, bools, any };

constexpr bool accepts(Accepts accepted, Kind kind) {
  switch (accepted) {
    case Accepts::floats: return kind == Kind::floating;
    case Accepts::ints: return kind == Kind::integer;
    case Accepts::numbers: return kind != Kind::boolean;
    case Accepts::bits: return kind != Kind::floating;
    case Accepts::bools: return kind == Kind::boolean;
    default: return true;
  }
}

enum class Family : std::uint8_t {
  elementwise,  ///< each output element depends on the input elements at its own position
  view,         ///< only the layout changes, so there is no kernel
  kernel,
  fallible,  ///< a kernel that can fail on its data, so `compile` neither drops nor moves it
};

/// One row of the op table.
struct OpInfo {
  std::string_view name;
  Family family = Family::kernel;
  /// How many inputs it takes; -1 if the rule decides.
  int arity = -1;
  /// The kinds of its first input. The rule checks the others.
  Accepts accepted = Accepts::any;
  /// Checks the inputs and gives the layouts of the outputs.
  Values (*rule)(const Op&, Inputs) = nullptr;
  /// For a coarse op: its definition in other ops, which may leave out outputs that only serve its gradient.
  Values (*decomposition)(const Op&, Inputs) = nullptr;
};

const OpInfo& info(OpId id);

/// Whether two runs of one function asked for the same op. A `CustomOp` that the function makes is a new one each time,
/// so it is known by its name.
inline bool is_same_op(const Op& a, const Op& b) {
  return a.id == OpId::custom && b.id == OpId::custom ? a.name() == b.name() : a == b;
}

/// Checks the inputs against the table, and gives the outputs with their layouts but no storage. A reshape that cannot
/// be a view gives no output.
Values infer(const Op& op, Inputs inputs);

/// The dtype that elements are computed in, and that scalars have: f32 for the 16-bit floats.
constexpr DType compute_dtype(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype; }

inline bool is_narrow(const Array& x) { return compute_dtype(x.dtype) != x.dtype; }

/// The dtype of an elementwise op's operands, which neither scalars nor the condition of `where` decide.
DType operand_dtype(const Op& op, Inputs inputs);

/// The dtype of a sum or product of many elements.
constexpr DType summed_dtype(DType dtype) {
  if (kind_of(dtype) == Kind::floating) return dtype;
  return is_unsigned(dtype) ? DType::u64 : DType::i64;
}

/// How many elements one 128-bit block of random numbers yields.
constexpr int elements_per_block(attr::Distribution distribution, DType dtype) {
  if (distribution == attr::Distribution::integers) return 1;
  return dtype == DType::f64 ? 2 : 4;
}

/// `normalize_gradient` sums the gradients of the weight and the bias over so many rows at a time, into [blocks, 2, n].
inline constexpr int rows_per_partial_sum = 16;

/// How many gates a recurrent cell has for each hidden unit.
constexpr int gate_count(attr::RecurrentCell cell) {
  return cell == attr::RecurrentCell::lstm ? 4 : (cell == attr::RecurrentCell::gru ? 3 : 1);
}

/// A `recurrence` traces the old h, the gates' values, and for an LSTM or a GRU one thing more.
constexpr int trace_slots(attr::RecurrentCell cell) { return gate_count(cell) == 1 ? 2 : gate_count(cell) + 2; }

/// What a backend throws when `check_index` or a loss finds an index outside [0, size).
[[noreturn]] void throw_bad_index(const char* caller, Scalar index, std::int64_t size);

}  // namespace kindling::detail
