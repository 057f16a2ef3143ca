#include "kindling/detail/op_table.hpp"

#include <algorithm>
#include <array>

#include "kindling/custom_op.hpp"
#include "kindling/detail/fail.hpp"
#include "src/op_rules.hpp"

namespace kindling {
namespace detail {
namespace {

constexpr auto table = [] {
  using enum Accepts;
  using enum Family;
  namespace as = decompositions;
  std::array<OpInfo, op_count> rows;
#define KINDLING_ROW(name, ...) rows[static_cast<int>(OpId::name)] = {#name, __VA_ARGS__};
#define KINDLING_ELEMENTWISE_ROW(name, arity, kinds, result) \
  KINDLING_ROW(name, elementwise, arity, kinds, rules::result)
  KINDLING_ELEMENTWISE_OPS(KINDLING_ELEMENTWISE_ROW)
  // clang-format off
  KINDLING_ROW(where,            elementwise, 3,  bools,   rules::same)
  KINDLING_ROW(cast,             elementwise, 1,  any,     rules::cast)
  KINDLING_ROW(copy,             elementwise, 1,  any,     rules::same)
  KINDLING_ROW(reshape,          view,        1,  any,     rules::reshape)
  KINDLING_ROW(expand,           view,        1,  any,     rules::expand)
  KINDLING_ROW(permute,          view,        1,  any,     rules::permute)
  KINDLING_ROW(slice,            view,        1,  any,     rules::slice)
  KINDLING_ROW(unfold,           view,        1,  any,     rules::unfold)
  KINDLING_ROW(bitcast,          view,        1,  any,     rules::bitcast)
  KINDLING_ROW(to_device,        view,        1,  any,     rules::to_device)
  KINDLING_ROW(full,             kernel,      1,  any,     rules::creation)
  KINDLING_ROW(arange,           kernel,      0,  any,     rules::creation)
  KINDLING_ROW(random,           kernel,      2,  ints,    rules::random)
  KINDLING_ROW(sum,              kernel,      1,  any,     rules::reduction)
  KINDLING_ROW(mean,             kernel,      1,  floats,  rules::reduction)
  KINDLING_ROW(prod,             kernel,      1,  any,     rules::reduction)
  KINDLING_ROW(amax,             kernel,      1,  any,     rules::reduction)
  KINDLING_ROW(amin,             kernel,      1,  any,     rules::reduction)
  KINDLING_ROW(argmax,           kernel,      1,  any,     rules::reduction)
  KINDLING_ROW(argmin,           kernel,      1,  any,     rules::reduction)
  KINDLING_ROW(cumsum,           kernel,      1,  any,     rules::scan)
  KINDLING_ROW(cumprod,          kernel,      1,  any,     rules::scan)
  KINDLING_ROW(argsort,          kernel,      1,  any,     rules::argsort)
  KINDLING_ROW(searchsorted,     kernel,      2,  numbers, rules::searchsorted)
  KINDLING_ROW(check,            fallible,    1,  bools,   rules::check)
  KINDLING_ROW(check_index,      fallible,    1,  ints,    rules::check_index)
  KINDLING_ROW(gather,           kernel,      2,  any,     rules::gather)
  KINDLING_ROW(scatter,          kernel,      3,  any,     rules::scatter)
  KINDLING_ROW(scatter_add,      kernel,      3,  any,     rules::scatter, as::in_f32)
  KINDLING_ROW(slice_put,        kernel,      2,  any,     rules::slice_put)
  KINDLING_ROW(cat,              kernel,      -1, any,     rules::cat)
  KINDLING_ROW(pack_bits,        kernel,      1,  bools,   rules::pack_bits)
  KINDLING_ROW(unpack_bits,      kernel,      1,  ints,    rules::unpack_bits)
  KINDLING_ROW(hamming_distance, kernel,      2,  ints,    rules::hamming_distance)
  KINDLING_ROW(matmul,           kernel,      2,  numbers, rules::matmul, as::in_f32)

  KINDLING_ROW(linear,                      kernel,   -1, floats, rules::linear,            as::linear)
  KINDLING_ROW(softmax,                     kernel,   1,  floats, rules::softmax,           as::softmax)
  KINDLING_ROW(softmax_gradient,            kernel,   2,  floats, rules::softmax,           as::softmax_gradient)
  KINDLING_ROW(normalize,                   kernel,   -1, floats, rules::normalize,         as::normalize)
  KINDLING_ROW(normalize_gradient,          kernel,   -1, floats, rules::normalize,         as::normalize_gradient)
  KINDLING_ROW(cross_entropy,               fallible, -1, floats, rules::cross_entropy,     as::cross_entropy)
  KINDLING_ROW(sum_of_squares,              kernel,   -1, floats, rules::sum_of_squares,    as::sum_of_squares)
  KINDLING_ROW(adam,                        kernel,   -1, floats, rules::adam,              as::adam)
  KINDLING_ROW(normalize_columns,           kernel,   3,  floats, rules::normalize_columns, as::normalize_columns)
  KINDLING_ROW(normalize_columns_gradient,  kernel,   3,  floats, rules::normalize_columns)
  KINDLING_ROW(convolution,                 kernel,   -1, floats, rules::convolution,       as::convolution)
  KINDLING_ROW(transposed_convolution,      kernel,   -1, floats, rules::convolution,       as::transposed_convolution)
  KINDLING_ROW(convolution_weight_gradient, kernel,   2,  floats, rules::weight_gradient,   as::weight_gradient)
  KINDLING_ROW(max_pool,                    kernel,   1,  floats, rules::pool,              as::pool)
  KINDLING_ROW(max_pool_gradient,           kernel,   2,  floats, rules::pool_gradient)
  KINDLING_ROW(sum_pool,                    kernel,   1,  floats, rules::pool,              as::pool)
  KINDLING_ROW(sum_pool_gradient,           kernel,   1,  floats, rules::pool_gradient)
  KINDLING_ROW(attention,                   kernel,   -1, floats, rules::attention,         as::attention)
  KINDLING_ROW(attention_gradient,          kernel,   -1, floats, rules::attention_gradient)
  KINDLING_ROW(recurrence,                  kernel,   -1, floats, rules::recurrence,        as::recurrence)
  KINDLING_ROW(recurrence_gradient,         kernel,   -1, floats, rules::recurrence_gradient)

  KINDLING_ROW(assign,           kernel,      2,  any,     rules::assign)
  KINDLING_ROW(custom,           kernel,      -1, any,     rules::custom)
  // clang-format on
#undef KINDLING_ELEMENTWISE_ROW
#undef KINDLING_ROW
  return rows;
}();

static_assert(std::ranges::none_of(table, [](const OpInfo& row) { return row.name.empty(); }), "every op needs a row");

bool takes_scalars(const Op& op) {
  return info(op.id).family == Family::elementwise || op.id == OpId::full || op.id == OpId::random;
}

}  // namespace

const OpInfo& info(OpId id) { return table[static_cast<std::size_t>(id)]; }

Values infer(const Op& op, Inputs inputs) {
  const OpInfo& row = info(op.id);
  if (row.arity >= 0 && std::ssize(inputs) != row.arity)
    fail(row.name, "takes ", row.arity, " inputs, not ", inputs.size());
  if (!inputs.empty() && !accepts(row.accepted, kind_of(inputs[0].dtype))) {
    fail(row.name, "does not take ", inputs[0].dtype, "; convert it with to_float(), to_int() or to_bool()");
  }
  if (!takes_scalars(op) && std::ranges::any_of(inputs, &Value::is_scalar))
    fail(op.name(), "does not take host numbers");
  return row.rule(op, inputs);
}

DType operand_dtype(const Op& op, Inputs inputs) {
  const Inputs operands = inputs.subspan(op.id == OpId::where ? 1 : 0);
  for (const Value& operand : operands) {
    if (!operand.is_scalar) return operand.dtype;
  }
  return operands[0].dtype;
}

void throw_bad_index(const char* caller, Scalar index, std::int64_t size) {
  fail(caller, "index ", index, " is out of range for size ", size);
}

}  // namespace detail

std::string_view name_of(OpId id) { return detail::info(id).name; }

Op::Op(OpId id) : id(id) {}
Op::Op(const Op& other) = default;
Op::Op(Op&& other) noexcept = default;
Op& Op::operator=(const Op& other) = default;
Op& Op::operator=(Op&& other) noexcept = default;
Op::~Op() = default;

std::string_view Op::name() const {
  if (id == OpId::custom) return get<detail::attr::Custom>().definition->name;
  return name_of(id);
}

bool operator==(const Op& a, const Op& b) {
  return a.id == b.id && a.writes_state == b.writes_state && a.attributes == b.attributes;
}

}  // namespace kindling
