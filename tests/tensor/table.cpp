#include "tensor/table.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace kindling::test {

Reference::Call Reference::elementwise(bool gives_bool, std::function<Real(const Real*, DType)> f) {
  return [gives_bool, f = std::move(f)](const Hosts& inputs) {
    Shape shape;
    for (const Host& input : inputs) shape = broadcast(shape, input.shape);
    const DType dtype = gives_bool ? DType::boolean : inputs[0].dtype;
    Lane elements(inputs.size());
    return Hosts{generate(shape, dtype, [&](const Shape& at) {
      for (std::size_t i = 0; i < inputs.size(); ++i) elements[i] = inputs[i][at];
      return f(elements.data(), dtype);
    })};
  };
}

void Table::add(const std::string& name, const Function& op, const Reference& reference, const Spec& spec) {
  rows.push_back({name, op, reference, spec});
}

const std::vector<Row>& op_table() {
  static const Table table = [] {
    Table all;
    add_elementwise_rows(all);
    add_reduction_rows(all);
    add_shape_rows(all);
    add_indexing_rows(all);
    add_product_rows(all);
    add_norm_rows(all);
    add_window_rows(all);
    add_sequence_rows(all);
    return all;
  }();
  return table.rows;
}

std::vector<DType> dtypes_of(const Row& row) {
  if (!row.spec.domains.empty()) {
    if (const std::optional<DType> only = row.spec.domains[0].dtype) return {*only};
  }
  std::vector<DType> dtypes;
  for (const Function::Overload& overload : row.op.overloads()) {
    for (const DType dtype : dtypes_of(overload.slots[0].kind)) dtypes.push_back(dtype);
  }
  return dtypes;
}

namespace {

bool is_within(Real actual, Real expected, DType dtype, const Accuracy& accuracy, Real scale) {
  if (actual == expected) {
    return actual != 0 || !accuracy.signed_zeros || kind_of(dtype) != Kind::floating ||
           std::signbit(actual) == std::signbit(expected);
  }
  if (kind_of(dtype) != Kind::floating) return false;
  if (!std::isfinite(expected) || std::isnan(actual)) return std::isnan(expected) && std::isnan(actual);
  if (std::isinf(actual)) {  // An overflow counts as the number after the highest.
    const Real limit = highest(dtype) + ulp(highest(dtype), dtype);
    actual = std::copysign(limit, actual);
    expected = std::clamp(expected, -limit, limit);
  }
  // A little over half an ulp, for a result that was rounded twice: to f32 on its way, or here to `Real`.
  const Real rounding = (0.5L + 0x1p-10L) * ulp(std::min(std::abs(actual), std::abs(expected)), dtype);
  const DType computed_in = accuracy.composite || dtype == f64 ? dtype : f32;
  return std::abs(actual - expected) <=
         rounding + accuracy.ulps * ulp(std::max(std::abs(expected), scale), computed_in);
}

}  // namespace

std::string mismatch(const Host& actual, const Host& expected, const Accuracy& accuracy, const Lane& scales) {
  if (actual.shape != expected.shape || actual.dtype != expected.dtype) {
    return "the result is " + to_string(actual.dtype) + to_string(actual.shape) + ", not " + to_string(expected.dtype) +
           to_string(expected.shape);
  }
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    const Real scale = scales.empty() ? accuracy.scale : std::max<Real>(accuracy.scale, scales[i]);
    if (is_within(actual.values[i], expected.values.at(i), actual.dtype, accuracy, scale)) continue;
    std::ostringstream text;
    text.precision(20);
    text << "element " << i << " is " << actual.values[i] << ", not " << expected.values[i];
    return text.str();
  }
  return {};
}

}  // namespace kindling::test
