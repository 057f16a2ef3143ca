#include "kindling/nn/losses.hpp"

#include <cmath>
#include <utility>

#include "kindling/custom_gradient.hpp"
#include "src/settings.hpp"
#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

/// Two tensors of one shape in the dtype that their loss is computed in, and the dtype that it is returned in.
struct Pair {
  Tensor input;
  Tensor target;
  DType dtype;
};

Pair paired(std::string_view who, const Tensor& input, const Tensor& target, std::string_view input_name = "input",
            std::string_view target_name = "target") {
  detail::check_usable(who, input.raw());
  detail::check_usable(who, target.raw());
  if (input.shape() != target.shape()) {
    detail::fail(who, "the ", input_name, " has shape ", input.shape(), " and the ", target_name, " ", target.shape(),
                 "; they must be equal");
  }
  const DType dtype = detail::sensitive_dtype(promote_types(input.dtype(), target.dtype()));
  return {input.cast(detail::compute_dtype(dtype)), target.cast(detail::compute_dtype(dtype)), dtype};
}

Tensor reduced(const Tensor& losses, Reduction reduction, DType dtype) {
  if (reduction == Reduction::none) return losses.cast(dtype);
  return (reduction == Reduction::sum ? losses.sum() : losses.mean()).cast(dtype);
}

/// `share * value`, in which a share of 0 also cancels an infinity or a NaN. A finite value stays, as the gradient of
/// its share.
Tensor share_of(const Tensor& share, const Tensor& value) {
  return share * where((share == 0) & ~isfinite(value), 0, value);
}

/// `x` times the weights, if there are any.
Tensor weighted(std::string_view who, std::string_view name, const Tensor& x, const std::optional<Tensor>& weight) {
  if (!weight) return x;
  detail::check_usable(who, weight->raw());
  if (!detail::can_broadcast(weight->shape(), x.shape())) {
    detail::fail(who, "cannot broadcast the ", name, " ", weight->shape(), " to the input's ", x.shape());
  }
  return share_of(weight->detach().cast(x.dtype()), x);
}

int class_axis(const Tensor& scores) { return scores.dim() > 1 ? 1 : 0; }

void check_labels(std::string_view who, std::string_view name, const Tensor& scores, const IntTensor& targets) {
  detail::check_usable(who, scores.raw());
  detail::check_usable(who, targets.raw());
  const int axis = class_axis(scores);
  if (scores.dim() == 0 || targets.shape() != scores.shape().replace(axis, axis + 1, {})) {
    detail::fail(who, "the ", name, " have shape ", scores.shape(), " and the targets ", targets.shape(),
                 "; they must be [n, classes, ...] and [n, ...]");
  }
}

Tensor class_weights(std::string_view who, const Tensor& weight, const Tensor& scores) {
  detail::check_usable(who, weight.raw());
  const std::int64_t classes = scores.size(class_axis(scores));
  if (weight.shape() != Shape{classes}) {
    detail::fail(who, "the weight has shape ", weight.shape(), ", and there are ", classes, " classes");
  }
  return weight.detach().cast(scores.dtype());
}

/// `log(p)` and `log(1 - p)`, neither below -100, with finite derivatives.
std::pair<Tensor, Tensor> bounded_logs(const Tensor& p) {
  constexpr double lowest = -100;
  const BoolTensor never = p <= std::exp(lowest);
  const BoolTensor always = p == 1;
  return {where(never, lowest, log(where(never, 1, p))), where(always, lowest, log1p(-where(always, 0, p)))};
}

void check_rows(std::string_view who, const Tensor& rows) {
  if (rows.dim() == 0 || rows.size(-1) == 0) {
    detail::fail(who, "the inputs have shape ", rows.shape(),
                 ", and must be [..., features] with at least one feature");
  }
}

/// What to divide each row by, so that the powers of its elements do not overflow.
Tensor row_scale(const Tensor& rows) {
  const Tensor largest = abs(rows.detach()).amax(-1, true);
  return where(isfinite(largest) & (largest > 1), largest, 1);
}

/// The rows at length 1, except that a row of zeros stays one.
Tensor directions(const Tensor& rows) {
  const Tensor scale = row_scale(rows);
  const Tensor scaled = rows / scale;
  return scaled / sqrt(square(scaled).sum(-1, true) + 1e-12 / square(scale));
}

Tensor lengths(const Tensor& rows, double p) {
  const Tensor scale = row_scale(rows);
  return (rows / scale).norm(p, -1) * scale.squeeze(-1);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const IntTensor& targets, const CrossEntropyOptions& options) {
  check_labels("cross_entropy", "logits", logits, targets);
  Value inputs[] = {logits.cast(detail::sensitive_dtype(logits.dtype())).raw(), targets.cast(DType::i64).raw(), {}};
  if (logits.dim() != 2) {
    inputs[0] = detail::reshape(detail::move_axis(inputs[0], class_axis(logits), logits.dim() - 1),
                                {targets.numel(), logits.size(class_axis(logits))});
    inputs[1] = detail::reshape(inputs[1], {targets.numel()});
  }
  if (options.weight) inputs[2] = options.weight->detach().cast(inputs[0].dtype).raw();
  const std::span<Value> given(inputs, options.weight ? 3 : 2);
  for (Value& input : given) input = detail::contiguous(input);

  const Op op{OpId::cross_entropy,
              detail::attr::CrossEntropy{options.ignore_index, options.label_smoothing, options.reduction}};
  const Tensor loss(std::move(detail::dispatch(op, given)[0]));
  return options.reduction == Reduction::none ? loss.reshape(targets.shape()) : loss;
}

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  constexpr std::string_view who = "cross_entropy";
  const auto [scores, probabilities, dtype] = paired(who, logits, targets, "input", "target of probabilities");
  const int axis = class_axis(scores);
  const double smoothing = options.label_smoothing;
  if (scores.dim() == 0 || scores.size(axis) == 0) {
    detail::fail(who, "the logits have shape ", scores.shape(), ", and must have at least one class");
  }
  fraction(who, "label_smoothing", smoothing);
  if (options.ignore_index >= 0) {
    detail::fail(who, "ignore_index applies only to integer targets; to ignore a sample, set its probabilities to 0");
  }

  const std::int64_t classes = scores.size(axis);
  Tensor shares = probabilities;
  if (smoothing != 0) shares = (1 - smoothing) * shares + smoothing / static_cast<double>(classes);
  if (options.weight) {
    shares *= class_weights(who, *options.weight, scores).reshape(detail::ones_but(scores.dim(), axis, classes));
  }

  const Tensor largest = scores.detach().amax(axis, true);
  const BoolTensor junk = ~isfinite(largest) & (shares == 0).all(axis, true);
  const Tensor shifted = where(junk, 0, scores - largest);
  const Tensor losses = share_of(shares, log(exp(shifted).sum(axis, true)) - shifted).sum(axis);
  const bool is_mean_of_none = options.reduction == Reduction::mean && losses.numel() == 0;
  return reduced(losses, is_mean_of_none ? Reduction::sum : options.reduction, dtype);
}

Tensor nll_loss(const Tensor& log_probabilities, const IntTensor& targets, const NllLossOptions& options) {
  constexpr const char* who = "nll_loss";
  check_labels(who, "log-probabilities", log_probabilities, targets);
  const int axis = class_axis(log_probabilities);
  const IntTensor given = targets.cast(DType::i64);
  const BoolTensor kept = given != options.ignore_index;
  const IntTensor labels(detail::check_index(who, where(kept, given, 0).raw(), log_probabilities.size(axis)));
  const Tensor scores = widened(who, log_probabilities);
  const DType dtype = detail::sensitive_dtype(log_probabilities.dtype());

  Tensor shares = kept.to_float(scores.dtype());
  if (options.weight) shares = where(kept, class_weights(who, *options.weight, scores)[labels], 0);
  const Tensor picked(detail::take_along(scores.raw(), axis, labels.unsqueeze(axis).raw()));
  const Tensor losses = share_of(shares, -picked.squeeze(axis));
  if (options.reduction != Reduction::mean) return reduced(losses, options.reduction, dtype);
  const Tensor total = shares.sum();
  return (losses.sum() / where(total == 0, 1, total)).cast(dtype);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BceOptions& options) {
  constexpr const char* who = "binary_cross_entropy";
  const auto [p, y, dtype] = paired(who, input, target);
  detail::check(((p >= 0) & (p <= 1)).raw(),
                "binary_cross_entropy: an input is not from 0 to 1; for logits, use binary_cross_entropy_with_logits");
  detail::check(((y >= 0) & (y <= 1)).raw(), "binary_cross_entropy: a target is not from 0 to 1");

  // The bounded logarithms are flat at 0 and 1, so their own gradient would never correct a confident mistake.
  const auto backward = [p = p, y = y](const Tensor& g) {
    std::vector<Tensor> gradients{g * (p - y) / clamp(p * (1 - p), 1e-12), Tensor()};
    if (y.requires_grad()) {
      const auto [log_yes, log_no] = bounded_logs(p);
      gradients[1] = g * (log_no - log_yes);
    }
    return gradients;
  };
  const auto [log_yes, log_no] = bounded_logs(p.detach());
  const Tensor losses = custom_gradient((y - 1) * log_no - y * log_yes, {p, y}, backward, who);
  return reduced(weighted(who, "weight", losses, options.weight), options.reduction, dtype);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BceWithLogitsOptions& options) {
  constexpr std::string_view who = "binary_cross_entropy_with_logits";
  const auto [x, y, dtype] = paired(who, logits, target);
  const Tensor yes = weighted(who, "pos_weight", y, options.pos_weight);
  const Tensor no = 1 - y;
  // This is `yes * log1p_exp(-x) + no * log1p_exp(x)`, with the part that the two have in common computed once.
  const BoolTensor positive = x > 0;
  const Tensor losses = share_of(where(positive, no, -yes), x) + (yes + no) * log1p(exp(where(positive, -x, x)));
  return reduced(weighted(who, "weight", losses, options.weight), options.reduction, dtype);
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const auto [x, y, dtype] = paired("mse_loss", input, target);
  return reduced(square(x - y), options.reduction, dtype);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const auto [x, y, dtype] = paired("l1_loss", input, target);
  return reduced(abs(x - y), options.reduction, dtype);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  const auto [reduction, delta] = options;
  if (!(delta > 0) || std::isinf(delta)) detail::fail("huber_loss", "delta is ", delta, ", not a positive number");
  const auto [x, y, dtype] = paired("huber_loss", input, target);
  const Tensor error = x - y;
  const Tensor distance = abs(error);
  const BoolTensor near = distance < delta;
  return reduced(where(near, 0.5 * square(where(near, error, 0)), delta * (distance - 0.5 * delta)), reduction, dtype);
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options) {
  const auto [x, y, dtype] = paired("kl_div", input, target);
  const Tensor losses = options.log_target ? share_of(exp(y), y - x) : share_of(y, log(where(y == 0, 1, y)) - x);
  switch (options.reduction) {
    case KlDivReduction::none: return reduced(losses, Reduction::none, dtype);
    case KlDivReduction::mean: return reduced(losses, Reduction::mean, dtype);
    case KlDivReduction::sum: return reduced(losses, Reduction::sum, dtype);
    case KlDivReduction::batchmean: break;
  }
  return (losses.sum() / (x.dim() == 0 ? 1 : x.size(0))).cast(dtype);
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const IntTensor& target,
                             const CosineEmbeddingLossOptions& options) {
  constexpr std::string_view who = "cosine_embedding_loss";
  const auto [a, b, dtype] = paired(who, input1, input2, "first input", "second");
  check_rows(who, a);
  detail::check_usable(who, target.raw());
  if (target.shape() != a.shape().between(0, a.dim() - 1)) {
    detail::fail(who, "the inputs have shape ", a.shape(), " and the target ", target.shape(),
                 "; they must be [..., features] and [...]");
  }
  detail::check((abs(target) == 1).raw(), "cosine_embedding_loss: a target is neither 1 nor -1");
  const Tensor cosine = (directions(a) * directions(b)).sum(-1);
  return reduced(where(target == 1, 1 - cosine, clamp(cosine - options.margin, 0)), options.reduction, dtype);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options) {
  constexpr std::string_view who = "triplet_margin_loss";
  if (!(options.margin > 0 && options.p > 0)) {
    detail::fail(who, "the margin is ", options.margin, " and p is ", options.p, "; both must be positive");
  }
  const Pair alike = paired(who, anchor, positive, "anchor", "positive");
  const Pair unlike = paired(who, alike.input, negative, "anchor", "negative");
  check_rows(who, anchor);
  const auto distance = [&](const Tensor& a, const Tensor& b) { return lengths(a - b + options.eps, options.p); };
  Tensor apart = distance(unlike.input, unlike.target);
  if (options.swap) apart = minimum(apart, distance(alike.target, unlike.target));
  return reduced(clamp(options.margin + distance(alike.input, alike.target) - apart, 0), options.reduction,
                 promote_types(alike.dtype, negative.dtype()));
}

}  // namespace kindling::nn
