#include "src/op_rules.hpp"

#include <algorithm>
#include <bit>

#include "kindling/custom_op.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"
#include "src/rule_checks.hpp"

namespace kindling::detail::rules {
namespace {

int axis_of(const Op& op, int axis, const Value& x) {
  if (axis < 0 || axis >= x.rank()) fail(op.name(), "shape ", x.shape, " has no axis ", axis);
  return axis;
}

Values elementwise(const Op& op, Inputs inputs, std::optional<DType> result) {
  const DType dtype = operand_dtype(op, inputs);
  Shape shape = inputs[0].shape;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 || op.id != OpId::where) need_dtype(op, inputs[i], inputs[i].is_scalar ? compute_dtype(dtype) : dtype);
    if (i > 0 && !inputs[i].is_scalar && inputs[i].shape != shape) {
      shape = broadcast_shapes(op.name(), shape, inputs[i].shape);
    }
  }
  return one(op, shape, result.value_or(dtype));
}

void check_region(const Op& op, const Value& x) {
  const auto& [start, count, step] = op.get<attr::Region>();
  bool inside = start.size() == x.rank() && count.size() == x.rank() && step.size() == x.rank();
  for (int axis = 0; inside && axis < x.rank(); ++axis) {
    const std::int64_t last = start[axis] + (count[axis] - 1) * step[axis];
    inside = count[axis] == 0 ||
             (count[axis] > 0 && std::min(start[axis], last) >= 0 && std::max(start[axis], last) < x.shape[axis]);
  }
  if (!inside) fail(op.name(), "a region of ", count, " at ", start, " does not fit in shape ", x.shape);
}

void check_index_shape(const Op& op, const Value& x, const Value& index) {
  const int along = axis_of(op, op.get<attr::Along>().axis, x);
  need_dtype(op, index, DType::i64);
  need_rank(op, "the index", index, x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != along && index.shape[axis] > x.shape[axis]) {
      fail(op.name(), "the index ", index.shape, " is larger than the tensor ", x.shape, " on axis ", axis);
    }
  }
}

std::int64_t bits_per_word(DType dtype) { return static_cast<std::int64_t>(8 * size_of(dtype)); }

}  // namespace

Values same(const Op& op, Inputs inputs) { return elementwise(op, inputs, std::nullopt); }
Values boolean(const Op& op, Inputs inputs) { return elementwise(op, inputs, DType::boolean); }
Values i32(const Op& op, Inputs inputs) { return elementwise(op, inputs, DType::i32); }
Values cast(const Op& op, Inputs inputs) { return elementwise(op, inputs, op.get<attr::ToDType>().dtype); }

Values reshape(const Op& op, Inputs inputs) {
  const Value& x = inputs[0];
  const Shape& shape = op.get<attr::ToShape>().shape;
  if (Layout::dense(shape, x.dtype, "reshape").numel() != x.numel()) {
    fail("reshape", "cannot reshape ", x.shape, " to ", shape, ": ", x.numel(), " elements must equal ", shape.numel());
  }
  const std::optional<Layout> layout = reshape_layout(x, shape);
  return layout ? one(*layout) : Values();
}

Values expand(const Op& op, Inputs inputs) {
  const Value& x = inputs[0];
  Layout layout = Layout::dense(op.get<attr::ToShape>().shape, x.dtype, "expand");
  if (!can_broadcast(x.shape, layout.shape)) {
    fail("expand", "cannot expand ", x.shape, " to ", layout.shape, ": only axes of size 1 can grow");
  }
  layout.strides = broadcast_strides(x, layout.shape);
  layout.offset = x.offset;
  return one(layout);
}

Values permute(const Op& op, Inputs inputs) {
  const Value& x = inputs[0];
  const Shape& axes = op.get<attr::Permutation>().axes;
  unsigned seen = 0;
  for (int axis = 0; axes.size() == x.rank() && axis < x.rank(); ++axis)
    seen |= 1U << axis_of(op, static_cast<int>(axes[axis]), x);
  if (axes.size() != x.rank() || std::popcount(seen) != x.rank()) {
    fail("permute", axes, " must name each axis of shape ", x.shape, " once");
  }
  return one(permuted(x, axes));
}

Values slice(const Op& op, Inputs inputs) {
  check_region(op, inputs[0]);
  return one(slice_layout(inputs[0], op.get<attr::Region>()));
}

Values unfold(const Op& op, Inputs inputs) {
  const auto [axis, size, step] = op.get<attr::Windows>();
  Layout layout = inputs[0];
  const std::int64_t length = layout.shape[axis_of(op, axis, inputs[0])];
  if (size < 0 || size > length || step < 1) {
    fail("unfold", "cannot take windows of ", size, ", ", step, " apart, from axis ", axis, " of ", layout.shape);
  }
  layout.shape[axis] = (length - size) / step + 1;
  layout.shape.push_back(size);
  layout.strides.push_back(layout.strides[axis]);
  if (layout.shape[axis] > 1) layout.strides[axis] *= step;
  check_shape("unfold", layout.shape, layout.dtype);
  return one(layout);
}

Values bitcast(const Op& op, Inputs inputs) {
  Layout layout = inputs[0];
  layout.dtype = op.get<attr::ToDType>().dtype;
  if (size_of(layout.dtype) != size_of(inputs[0].dtype) || layout.dtype == DType::boolean) {
    fail("bitcast", "cannot read ", inputs[0].dtype, " as ", layout.dtype, ": it needs a number of the same width");
  }
  return one(layout);
}

Values to_device(const Op& /*op*/, Inputs inputs) { return one(inputs[0]); }

Values creation(const Op& op, Inputs /*inputs*/) {
  return one(op, op.get<attr::Creation>().shape, op.get<attr::Creation>().dtype);
}

Values random(const Op& op, Inputs inputs) {
  for (const Value& input : inputs) need_dtype(op, input, DType::u64);
  return one(op, op.get<attr::Random>().shape, op.get<attr::Random>().dtype);
}

Values reduction(const Op& op, Inputs inputs) {
  const Value& x = inputs[0];
  const auto& reduction = op.get<attr::Reduction>();
  const Shape shape = reduced_shape(x.shape, reduction);
  if (op.id == OpId::sum || op.id == OpId::prod || op.id == OpId::mean) return one(op, shape, summed_dtype(x.dtype));
  if (reduced_count(x.shape, reduction) == 0) fail(op.name(), "cannot reduce an empty axis of shape ", x.shape);
  return one(op, shape, op.id == OpId::argmax || op.id == OpId::argmin ? DType::i64 : x.dtype);
}

Values scan(const Op& op, Inputs inputs) {
  axis_of(op, op.get<attr::Along>().axis, inputs[0]);
  return one(op, inputs[0].shape, summed_dtype(inputs[0].dtype));
}

Values argsort(const Op& op, Inputs inputs) {
  axis_of(op, op.get<attr::Order>().axis, inputs[0]);
  return one(op, inputs[0].shape, DType::i64);
}

Values searchsorted(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const Shape& sorted = inputs[0].shape;
  const Shape& values = inputs[1].shape;
  need_dtype(op, inputs[1], inputs[0].dtype);
  if (sorted.empty() || values.empty() || with_size(sorted, -1, 0) != with_size(values, -1, 0)) {
    fail(op.name(), "the sorted tensor ", sorted, " must be a vector, or have the leading axes of ", values);
  }
  return one(op, values, DType::i64);
}

Values check(const Op& /*op*/, Inputs /*inputs*/) { return {}; }

Values check_index(const Op& op, Inputs inputs) {
  const auto& range = op.get<attr::IndexRange>();
  if (range.size == 0 && inputs[0].numel() > 0) fail(range.caller, "any index is out of range for size 0");
  return one(op, inputs[0].shape, DType::i64);
}

Values gather(const Op& op, Inputs inputs) {
  check_index_shape(op, inputs[0], inputs[1]);
  return one(op, inputs[1].shape, inputs[0].dtype);
}

Values scatter(const Op& op, Inputs inputs) {
  check_index_shape(op, inputs[0], inputs[1]);
  need_shape(op, "the source", inputs[2], inputs[1].shape);
  need_dtype(op, inputs[2], inputs[0].dtype);
  return one(op, inputs[0].shape, inputs[0].dtype);
}

Values slice_put(const Op& op, Inputs inputs) {
  check_region(op, inputs[0]);
  need_shape(op, "the source", inputs[1], op.get<attr::Region>().shape);
  need_dtype(op, inputs[1], inputs[0].dtype);
  return one(op, inputs[0].shape, inputs[0].dtype);
}

Values cat(const Op& op, Inputs inputs) {
  if (inputs.empty()) fail("cat", "needs at least one tensor");
  const int axis = axis_of(op, op.get<attr::Along>().axis, inputs[0]);
  const Shape others = with_size(inputs[0].shape, axis, 0);
  std::int64_t length = 0;
  for (const Value& part : inputs) {
    need_dtype(op, part, inputs[0].dtype);
    if (part.rank() != others.size() || with_size(part.shape, axis, 0) != others) {
      fail("cat", "cannot join ", inputs[0].shape, " and ", part.shape, " on axis ", axis,
           ": the others must be equal");
    }
    length = checked_add("cat", length, part.shape[axis]);
  }
  return one(op, with_size(others, axis, length), inputs[0].dtype);
}

Values pack_bits(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const DType dtype = op.get<attr::ToDType>().dtype;
  const Shape& shape = inputs[0].shape;
  if (kind_of(dtype) != Kind::integer) fail("pack_bits", "the words must be of an int dtype, not ", dtype);
  if (shape.empty()) fail("pack_bits", "a tensor of rank 0 has no axis to pack");
  return one(op, with_size(shape, -1, ceil_div(shape[-1], bits_per_word(dtype))), dtype);
}

Values unpack_bits(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const Value& words = inputs[0];
  const Shape& shape = op.get<attr::ToShape>().shape;
  if (shape.empty()) fail("unpack_bits", "a tensor of rank 0 has no axis to unpack");
  if (shape[-1] < 0 || ceil_div(shape[-1], bits_per_word(words.dtype)) > words.shape[-1]) {
    fail("unpack_bits", "cannot take ", shape[-1], " bits from each row of ", words.dtype, " ", words.shape);
  }
  return one(op, shape, DType::boolean);
}

Values hamming_distance(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  const Value& a = inputs[0];
  const Value& b = inputs[1];
  if (a.rank() != 2 || b.rank() != 2 || a.shape[1] != b.shape[1] || size_of(a.dtype) != size_of(b.dtype)) {
    fail(op.name(), "cannot compare ", a.dtype, " ", a.shape, " with ", b.dtype, " ", b.shape,
         ": it needs [m, w] and [n, w], with words of one width");
  }
  return one(op, {a.shape[0], b.shape[0]}, DType::i32);
}

void check_multipliable(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) fail("matmul", "cannot multiply ", a, " by ", b, ": both need at least one axis");
  const std::int64_t rows = b[b.size() > 1 ? -2 : -1];
  if (a[-1] != rows) fail("matmul", "cannot multiply ", a, " by ", b, ": ", a[-1], " must equal ", rows);
}

Values matmul(const Op& op, Inputs inputs) {
  const Value& a = inputs[0];
  const Value& b = inputs[1];
  check_multipliable(a.shape, b.shape);
  need_rank(op, "the left matrix", a, std::max(a.rank(), 2));
  need_shape(op, "the right matrix", b, a.shape.replace(a.rank() - 2, a.rank(), {a.shape[-1], b.shape[-1]}));
  need_dtype(op, b, a.dtype);
  return one(op, with_size(a.shape, -1, b.shape[-1]), a.dtype);
}

Values assign(const Op& op, Inputs inputs) {
  need_shape(op, "the value", inputs[1], inputs[0].shape);
  need_dtype(op, inputs[1], inputs[0].dtype);
  return one(op, inputs[0].shape, inputs[0].dtype);
}

Values custom(const Op& op, Inputs inputs) {
  need_contiguous(op, inputs);
  std::vector<TensorSpec> specs;
  for (const Value& input : inputs) specs.push_back({input.shape, input.dtype});
  Values outputs;
  for (const auto& [shape, dtype] : op.get<attr::Custom>().definition->outputs(specs))
    append(outputs, op, shape, dtype);
  return outputs;
}

}  // namespace kindling::detail::rules
