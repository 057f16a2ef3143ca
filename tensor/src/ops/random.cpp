#include <algorithm>

#include "kindling/backend.hpp"
#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/ops.hpp"

namespace kindling {
namespace detail {
namespace {

__extension__ using Wide = __int128;

/// Whether the whole numbers from `first` to `last` stay apart when they are cast to a float or bool dtype.
bool stay_apart(DType dtype, Wide first, Wide last) {
  if (dtype == DType::boolean) return first >= 0 && last <= 1;
  if (kind_of(dtype) != Kind::floating) return true;
  const int digits = size_of(dtype) == 2 ? (dtype == DType::f16 ? 11 : 8) : (dtype == DType::f32 ? 24 : 53);
  return std::max(-first, last) <= Wide{1} << digits;
}

Value sample(std::string_view who, attr::Random random, const TensorOptions& options, const Generator& generator) {
  const std::int64_t count = Layout::dense(random.shape, random.dtype, who).numel();
  const Draw start = draw(generator, ceil_div(count, elements_per_block(random.distribution, random.dtype)));
  random.skip = start.skip;
  const Value inputs[] = {start.seed, start.counter};
  return std::move(dispatch({OpId::random, random}, inputs, &options.device.value_or(Device::cpu()).backend())[0]);
}

}  // namespace

Value rand(const Shape& shape, Kind kind, const TensorOptions& options, const Generator& generator) {
  if (kind == Kind::boolean) return bernoulli(shape, 0.5, kind, options, generator);
  const auto distribution = kind == Kind::floating ? attr::Distribution::uniform : attr::Distribution::integers;
  return sample("rand", {shape, dtype_for("rand", kind, options), distribution, 0, 0, 0}, options, generator);
}

Value randn(const Shape& shape, const TensorOptions& options, const Generator& generator) {
  const DType dtype = dtype_for("randn", Kind::floating, options);
  return sample("randn", {shape, dtype, attr::Distribution::normal, 0, 0, 0}, options, generator);
}

Value randint(Scalar low, Scalar high, const Shape& shape, Kind kind, const TensorOptions& options,
              const Generator& generator) {
  const DType dtype = dtype_for("randint", kind, options);
  const DType drawn = kind == Kind::integer ? dtype : DType::i64;
  const Wide last = high.as<Wide>() - 1;
  const Scalar highest = last < 0 ? Scalar(static_cast<std::int64_t>(last)) : static_cast<std::uint64_t>(last);
  if (last < low.as<Wide>()) fail("randint", "low is ", low, ", and must be less than high, which is ", high);
  if (!low.fits(drawn) || !highest.fits(drawn) || !stay_apart(dtype, low.as<Wide>(), last)) {
    fail("randint", "the range from ", low, " to ", high, " does not fit ", dtype);
  }
  const auto first = low.as<std::uint64_t>();
  const attr::Random random{shape, drawn, attr::Distribution::integers, 0, first, high.as<std::uint64_t>() - first};
  return cast(sample("randint", random, options, generator), dtype);
}

Value bernoulli(const Shape& shape, double p, Kind kind, const TensorOptions& options, const Generator& generator) {
  if (!(p >= 0 && p <= 1)) fail("bernoulli", "the probability is ", p, ", and must be from 0 to 1");
  const DType dtype = dtype_for("bernoulli", kind, options);
  return cast((Tensor::rand(shape, {.device = options.device}, generator) < p).raw(), dtype);
}

Value randperm(std::int64_t count, const TensorOptions& options, const Generator& generator) {
  const DType dtype = dtype_for("randperm", Kind::integer, options);
  if (count > 0) make_scalar("randperm", count - 1, dtype);
  const attr::Random keys{{count}, DType::u64, attr::Distribution::integers, 0, 0, 0};
  return cast(argsort(sample("randperm", keys, options, generator), 0, false), dtype);
}

}  // namespace detail

BoolTensor bernoulli(const Tensor& probabilities, const Generator& generator) {
  const Tensor p = detail::widened(probabilities.detach());
  detail::check(((p >= 0) & (p <= 1)).raw(), "bernoulli: a probability is not from 0 to 1");
  return rand_like(p, {}, generator) < p;
}

IntTensor multinomial(const Tensor& weights, Dim samples, bool replacement, const Generator& generator) {
  if (weights.dim() < 1 || weights.dim() > 2 || weights.size(-1) == 0) {
    detail::fail("multinomial", "the weights have shape ", weights.shape(), ", not [classes] or [rows, classes]");
  }
  if (samples < 0 || (!replacement && samples > weights.size(-1))) {
    detail::fail("multinomial", "cannot draw ", samples, " samples from ", weights.size(-1), " classes",
                 replacement ? "" : " without replacement");
  }
  const Tensor w = weights.detach().cast(DType::f64);
  detail::check(((w >= 0) & isfinite(w)).raw(), "multinomial: a weight is negative, infinite or NaN");
  detail::check(((w > 0).sum(-1) >= (replacement ? 1 : std::int64_t{samples})).raw(),
                "multinomial: a row has too few weights above zero for the samples asked for");
  if (!replacement) {
    // Each class runs an exponential clock at its own rate; the order in which they ring is the order of the draws.
    const Tensor time = -log1p(-rand_like(w, {}, generator));
    return where(w > 0, log(w) - log(time), -std::numeric_limits<double>::infinity()).topk(samples).indices;
  }
  const Tensor cumulative = (w / w.amax(-1, true)).cumsum(-1);
  const Tensor uniform =
      Tensor::rand(detail::with_size(w.shape(), -1, samples), detail::options_like(w.raw()), generator);
  const IntTensor drawn = searchsorted(cumulative, uniform * cumulative.narrow(-1, -1, 1), true);
  return minimum(drawn, w.size(-1) - 1);
}

}  // namespace kindling
