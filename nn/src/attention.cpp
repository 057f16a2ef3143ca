#include "kindling/nn/attention.hpp"

#include <cmath>

#include "kindling/detail/building_blocks.hpp"
#include "src/settings.hpp"

namespace kindling::nn {
namespace {

constexpr const char* who = "scaled_dot_product_attention";

/// `x` with `leading` as its leading axes, and those merged or filled up to [n, heads].
template <class T>
T by_heads(const T& x, const Shape& leading, std::int64_t rows, std::int64_t columns) {
  const Shape shape = leading.replace(leading.size(), leading.size(), {rows, columns});
  T whole = x.shape() == shape ? x : x.expand(shape);
  if (leading.size() == 2) return whole;
  if (leading.empty()) return whole.reshape({1, 1, rows, columns});
  return whole.reshape({leading.between(0, leading.size() - 1).numel(), leading[-1], rows, columns});
}

Value as_tokens(const Tensor& x, const Shape& leading) {
  const Tensor dense = x.size(-1) > 1 && x.raw().strides[-1] != 1 ? x.contiguous() : x;
  return by_heads(dense, leading, x.size(-2), x.size(-1)).transpose(1, 2).raw();
}

Tensor shared_among(const Tensor& x, const Tensor& q) {
  if (x.dim() < 3 || q.dim() < 3 || x.size(-3) == 0 || q.size(-3) % x.size(-3) != 0) {
    detail::fail(who, "with enable_gqa, the heads of the queries ", q.shape(), " must be a multiple of those of ",
                 x.shape());
  }
  return x.repeat_interleave(q.size(-3) / x.size(-3), -3);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                    const AttentionOptions& options) {
  Value promoted[] = {q.raw(), k.raw(), v.raw()};
  detail::promote_for_product(who, promoted);
  if (q.dim() < 2 || k.dim() < 2 || v.dim() < 2 || q.size(-1) != k.size(-1) || k.size(-2) != v.size(-2)) {
    detail::fail(who, "got ", q.shape(), ", ", k.shape(), " and ", v.shape(),
                 ", and needs [..., queries, features], [..., keys, features] and [..., keys, width]");
  }
  Shape leading;
  for (Value& x : promoted) {
    if (options.enable_gqa && &x != promoted) x = shared_among(Tensor(x), q).raw();
    leading = detail::broadcast_shapes(who, leading, x.shape.between(0, x.rank() - 2));
  }
  Values inputs;
  for (const Value& x : promoted) inputs.push_back(as_tokens(Tensor(x), leading));

  const Shape pairs = leading.replace(leading.size(), leading.size(), {q.size(-2), k.size(-2)});
  const auto add_mask = [&](const BoolTensor& mask) {
    if (!detail::can_broadcast(mask.shape(), pairs)) {
      detail::fail(who, "the mask has shape ", mask.shape(), ", and must broadcast to ", pairs);
    }
    inputs.push_back(by_heads(mask, leading, pairs[-2], pairs[-1]).raw());
  };
  const double p = fraction(who, "dropout_p", options.dropout_p);
  if (options.allowed) add_mask(*options.allowed);
  if (p > 0) add_mask(BoolTensor::bernoulli(pairs, 1 - p, {.device = q.device()}));

  const double scale =
      options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(q.size(-1), 1))));
  const detail::attr::Attention settings{scale, options.is_causal, options.allowed.has_value(),
                                         p < 1 ? 1 / (1 - p) : 0};
  const Tensor result = Tensor(detail::dispatch({OpId::attention, settings}, inputs)[0]).transpose(1, 2);
  return leading.size() == 2 ? result : result.reshape(detail::with_size(pairs, -1, v.size(-1)));
}

}  // namespace kindling::nn
