#include "kindling/nn/batch_norm.hpp"

#include "kindling/detail/geometry.hpp"
#include "src/channels.hpp"
#include "src/settings.hpp"
#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

using Running = RunningStatistic;

/// One call, with its input as a matrix that has a column for each channel.
class Call {
 public:
  Call(const char* who, const Tensor& x, const Running& mean, const Running& variance,
       const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, double eps)
      : who_(who), mean_(mean), variance_(variance), eps_(eps) {
    const std::int64_t channels = channels_of(who, x);
    not_negative(who, "eps", eps);
    if (mean.exists() != variance.exists()) detail::fail(who, "give both running statistics, or neither");
    if (mean.exists()) {
      per_channel(who, "running mean", mean.value(), channels);
      per_channel(who, "running variance", variance.value(), channels);
    }
    const Tensor moved(detail::move_axis(x.cast(detail::sensitive_dtype(x.dtype())).raw(), 1, x.dim() - 1));
    shape_ = moved.shape();
    const auto vector = [&](const char* role, const std::optional<Tensor>& given, double neutral) {
      return given ? per_channel(who, role, *given, channels).raw()
                   : detail::full_like(moved.raw(), {channels}, neutral);
    };
    inputs_ = {detail::as_rows(moved.raw(), 1), vector("weight", weight, 1), vector("bias", bias, 0)};
    detail::promote_all(who, inputs_);
  }

  Tensor by_batch(const FloatArg& momentum) {
    const std::int64_t rows = inputs_[0].shape[0];
    if (rows == 1) detail::fail(who_, "training needs more than one value for each channel; drop a last batch of one");
    if (mean_.fixed.defined() || variance_.fixed.defined()) {
      detail::fail(who_, "training cannot update a Tensor; keep the running statistics in States");
    }
    for (Value& input : inputs_) input = detail::contiguous(input);
    const Values outputs = detail::dispatch({OpId::normalize_columns, detail::attr::Normalize{eps_, true}}, inputs_);
    if (mean_.cell && variance_.cell && rows > 0) {
      const Tensor statistics = Tensor(outputs[1]).detach();
      const double unbias = static_cast<double>(rows) / static_cast<double>(rows - 1);
      mean_.cell->assign(lerp(mean_.value(), statistics[0], momentum));
      variance_.cell->assign(lerp(variance_.value(), statistics[1] * unbias, momentum));
    }
    return restored(Tensor(outputs[0]));
  }

  Tensor by_running_statistics() const {
    if (!mean_.exists()) detail::fail(who_, "needs running statistics, or .training = true");
    const auto wide = [this](const Value& x) { return widened(who_, Tensor(x)); };
    const Tensor factor = wide(inputs_[1]) * rsqrt(wide(variance_.value().raw()) + eps_);
    return restored(
        ((wide(inputs_[0]) - wide(mean_.value().raw())) * factor + wide(inputs_[2])).cast(inputs_[0].dtype));
  }

 private:
  Tensor restored(const Tensor& y) const {
    return Tensor(detail::move_axis(y.reshape(shape_).raw(), shape_.size() - 1, 1));
  }

  const char* who_;
  Running mean_, variance_;
  double eps_;
  Shape shape_;
  Values inputs_;
};

constexpr const char* layer_name(int axes) { return axes == 1 ? "BatchNorm1d" : "BatchNorm2d"; }

}  // namespace

Tensor batch_norm(const Tensor& x, const Running& running_mean, const Running& running_var,
                  const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                  const BatchNormCallOptions& options) {
  Call call("batch_norm", x, running_mean, running_var, weight, bias, options.eps);
  return options.training ? call.by_batch(fraction("batch_norm", "momentum", options.momentum))
                          : call.by_running_statistics();
}

}  // namespace kindling::nn

namespace kindling::detail {

template <int SpatialAxes>
BatchNorm<SpatialAxes>::BatchNorm(Dim num_features, const nn::BatchNormOptions& options) : options_(options) {
  check_shape(nn::layer_name(SpatialAxes), {num_features}, DType::f32);
  fraction(nn::layer_name(SpatialAxes), "momentum", options.momentum.value_or(0));
  not_negative(nn::layer_name(SpatialAxes), "eps", options.eps);
  if (options.affine) {
    weight.emplace(Tensor::ones({num_features}));
    bias.emplace(Tensor::zeros({num_features}));
  }
  if (options.track_running_stats) {
    running_mean.emplace(Tensor::zeros({num_features}));
    running_var.emplace(Tensor::ones({num_features}));
    num_batches_tracked.emplace(IntTensor::zeros({}));
  }
}

template <int SpatialAxes>
Tensor BatchNorm<SpatialAxes>::operator()(const Tensor& x) const {
  constexpr const char* who = nn::layer_name(SpatialAxes);
  nn::Call call(who, x, running_mean, running_var, weight, bias, options_.eps);
  if (x.dim() != SpatialAxes + 2 && (SpatialAxes != 1 || x.dim() != 2)) {
    fail(who, "the input has shape ", x.shape(), ", and must be ",
         SpatialAxes == 1 ? "[n, channels] or [n, channels, length]" : "[n, channels, height, width]");
  }
  if (!running_mean || !num_batches_tracked) return call.by_batch(0);
  if (!is_training()) return call.by_running_statistics();
  const IntTensor batches = num_batches_tracked->value() + 1;
  const DType dtype = compute_dtype(running_mean->dtype());
  Tensor y = options_.momentum ? call.by_batch(*options_.momentum) : call.by_batch(1 / batches.to_float(dtype));
  num_batches_tracked->assign(batches);
  return y;
}

template class BatchNorm<1>;
template class BatchNorm<2>;

}  // namespace kindling::detail
