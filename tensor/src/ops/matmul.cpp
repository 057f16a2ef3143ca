#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "src/op_rules.hpp"

namespace kindling::detail {
namespace {

Shape batch_of(const Shape& shape) { return shape.between(0, shape.size() - 2); }

Value over_batch(const Value& x, const Shape& batch) {
  return batch_of(x.shape) == batch ? x : expand(x, x.shape.replace(0, x.rank() - 2, batch));
}

Value product(const Value& a, const Value& b) {
  if (a.rank() == 1) return squeeze(product(unsqueeze(a, 0), b), b.rank() == 1 ? -1 : -2);
  if (b.rank() == 1) return squeeze(product(a, unsqueeze(b, 1)), -1);
  // One tall product is faster than a batch that shares its right side, and gives that side's gradient in one step.
  if (a.rank() > 2 && b.rank() == 2) return reshape(product(flatten(a, 0, -2), b), with_size(a.shape, -1, b.shape[1]));
  for (int axis = -std::min(a.rank(), b.rank()); axis < -2; ++axis) {
    if (a.shape[axis] == b.shape[axis] || a.shape[axis] == 1 || b.shape[axis] == 1) continue;
    fail("matmul", "cannot multiply ", a.shape, " by ", b.shape, ": the leading axes do not broadcast");
  }
  const Shape batch = broadcast_shapes("matmul", batch_of(a.shape), batch_of(b.shape));
  return run_op(OpId::matmul, over_batch(a, batch), over_batch(b, batch));
}

}  // namespace

Value matmul(const Value& a, const Value& b) {
  Value inputs[] = {a, b};
  promote_for_product("matmul", inputs);
  rules::check_multipliable(a.shape, b.shape);
  return product(inputs[0], inputs[1]);
}

Value dot(const Value& a, const Value& b) {
  if (a.rank() != 1 || a.shape != b.shape)
    fail("dot", "needs two vectors of one size, and got ", a.shape, " and ", b.shape);
  return matmul(a, b);
}

Value outer(const Value& a, const Value& b) {
  if (a.rank() != 1 || b.rank() != 1) fail("outer", "needs two vectors, and got ", a.shape, " and ", b.shape);
  return elementwise(OpId::mul, unsqueeze(a, 1), b);
}

}  // namespace kindling::detail
