#include "kindling/train/metrics.hpp"

#include <cmath>
#include <tuple>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "src/settings.hpp"

namespace kindling::train {
namespace {

using detail::fail;

Tensor precise(const Tensor& x) { return x.detach().cast(DType::f64); }

void require_same_shape(std::string_view who, const Value& predictions, const Value& targets) {
  detail::check_usable(who, predictions);
  detail::check_usable(who, targets);
  if (predictions.shape == targets.shape) return;
  fail(who, "the predictions have shape ", predictions.shape, " and the targets ", targets.shape,
       "; they must be equal");
}

/// The size of the scores' class axis.
std::int64_t class_count(std::string_view who, const Tensor& scores, const IntTensor& targets) {
  detail::check_usable(who, scores.raw());
  detail::check_usable(who, targets.raw());
  if (scores.dim() < 2 || targets.shape() != scores.shape().replace(1, 2, {})) {
    fail(who, "the scores have shape ", scores.shape(), " and the targets ", targets.shape(),
         "; they must be [n, classes, ...] and [n, ...]");
  }
  return scores.size(1);
}

/// Labels as i64, with 0 for those that are not kept. Any other that is no class is an error.
IntTensor checked(const char* who, const IntTensor& labels, const BoolTensor& kept, std::int64_t classes) {
  return IntTensor(detail::check_index(who, where(kept, labels, 0).raw(), classes));
}

BoolTensor is_kept(const IntTensor& targets, std::int64_t ignore_index) {
  return targets.cast(DType::i64) != ignore_index;
}

std::string name_for(const AccuracyOptions& options) {
  if (!options.name.empty()) return options.name;
  return options.top_k == 1 ? "accuracy" : detail::concat("top", options.top_k, "_accuracy");
}

Shape square_of(const char* who, std::int64_t classes) { return {at_least(1, who, "classes", classes), classes}; }

}  // namespace

Metric::Metric(std::string name, bool maximize, std::initializer_list<Shape> shapes)
    : name_(std::move(name)), maximize_(maximize) {
  if (name_.empty()) fail("Metric", "the name is empty");
  for (const Shape& shape : shapes) totals_.emplace_back(Tensor::zeros(shape, {.dtype = DType::f64}));
}

void Metric::visit_fields(detail::FieldVisitor& visitor) const { visitor.field("totals", totals_); }

void Metric::add(std::initializer_list<FloatArg> amounts) {
  if (amounts.size() != totals_.size()) fail(name_, "got ", amounts.size(), " amounts for ", totals_.size(), " totals");
  for (const FloatArg& amount : amounts) {
    if (amount.number) continue;
    const detail::Unintercepted now;  // Moving is no part of a step, so a recording must not see it.
    for (const State<Tensor>& total : totals_) total.to(amount.tensor.device().hardware());
  }
  const NoGrad untracked;
  auto total = totals_.begin();
  for (const FloatArg& amount : amounts) {
    total->assign(total->value() + amount);
    ++total;
  }
}

Tensor Metric::compute() const {
  detail::forbid_while_recording(name_, "cannot compute a metric", "update it there, and compute it outside");
  std::vector<Tensor> on_host;
  on_host.reserve(totals_.size());
  for (const State<Tensor>& total : totals_) on_host.push_back(total.value().to_device(Device::cpu()));
  return value_of(on_host);
}

// A cell that is written while its value is held moves, and a GPU would then capture the step's graph again.
void Metric::reset() {
  for (const State<Tensor>& total : totals_)
    total.assign(Tensor::zeros(total.shape(), {total.dtype(), total.device()}));
}

Readings read(const Metrics& metrics, const std::string& prefix) {
  Readings readings;
  for (const Metric& metric : metrics) {
    if (const Tensor value = metric.compute(); value.dim() == 0)
      readings.push_back({prefix + metric.name(), value.item()});
  }
  return readings;
}

Mean::Mean(std::string name, bool maximize) : Metric(std::move(name), maximize, {Shape{}, Shape{}}) {}

void Mean::update(const Tensor& values, double weight) {
  detail::check_usable("Mean", values.raw());
  not_negative("Mean", "weight", weight);
  const Tensor sum = values.dim() == 0 ? precise(values) : precise(values).sum();
  add({sum * weight, static_cast<double>(values.numel()) * weight});
}

Tensor Mean::value_of(const std::vector<Tensor>& totals) const { return totals[0] / totals[1]; }

RMSE::RMSE(std::string name) : Metric(std::move(name), false, {Shape{}, Shape{}}) {}

void RMSE::update(const Tensor& predictions, const Tensor& targets) {
  require_same_shape("RMSE", predictions.raw(), targets.raw());
  add({square(precise(predictions) - precise(targets)).sum(), targets.numel()});
}

Tensor RMSE::value_of(const std::vector<Tensor>& totals) const { return sqrt(totals[0] / totals[1]); }

Accuracy::Accuracy(const AccuracyOptions& options)
    : Metric(name_for(options), true, {Shape{}, Shape{}}),
      top_k_(at_least(1, "Accuracy", "top_k", options.top_k)),
      ignore_index_(options.ignore_index) {}

void Accuracy::update(const Tensor& scores, const IntTensor& targets) {
  const std::int64_t classes = class_count("Accuracy", scores, targets);
  if (top_k_ > classes) fail("Accuracy", "top_k is ", top_k_, ", and there are ", classes, " classes");
  const BoolTensor kept = is_kept(targets, ignore_index_);
  std::ignore = checked("Accuracy", targets, kept, classes);
  const IntTensor labels = targets.cast(DType::i64);  // not the checked ones, for which a GPU would wait
  count(top_k_ == 1 ? scores.argmax(1) == labels
                    : (scores.detach().topk(top_k_, 1).indices == labels.unsqueeze(1)).any(1),
        kept);
}

void Accuracy::update(const IntTensor& predictions, const IntTensor& targets) {
  if (top_k_ != 1) fail("Accuracy", "top_k is ", top_k_, ", which needs the scores, not the predicted classes");
  require_same_shape("Accuracy", predictions.raw(), targets.raw());
  const BoolTensor kept = is_kept(targets, ignore_index_);
  detail::check(((targets >= 0) | ~kept).raw(), "Accuracy: a target is negative; to leave it out, set ignore_index");
  count(predictions == targets, kept);
}

void Accuracy::count(const BoolTensor& hits, const BoolTensor& kept) {
  add({(hits & kept).to_float(DType::f64).sum(), kept.to_float(DType::f64).sum()});
}

Tensor Accuracy::value_of(const std::vector<Tensor>& totals) const { return totals[0] / totals[1]; }

ConfusionMatrix::ConfusionMatrix(const char* usual_name, Dim classes, const ClassScoreOptions& options)
    : Metric(options.name.empty() ? usual_name : options.name, true, {square_of(usual_name, classes)}),
      classes_(classes),
      average_(options.average),
      ignore_index_(options.ignore_index) {
  if (average_ == Average::binary && classes_ != 2) fail(name(), "Average::binary needs 2 classes, not ", classes_);
}

void ConfusionMatrix::update(const Tensor& scores, const IntTensor& targets) {
  if (class_count(name(), scores, targets) != classes_)
    fail(name(), "the scores have shape ", scores.shape(), ", and there are ", classes_, " classes");
  update(scores.argmax(1), targets);
}

void ConfusionMatrix::update(const IntTensor& predictions, const IntTensor& targets) {
  require_same_shape(name(), predictions.raw(), targets.raw());
  const BoolTensor kept = is_kept(targets, ignore_index_);
  const IntTensor places = checked("ConfusionMatrix", targets, kept, classes_) * classes_ +
                           checked("ConfusionMatrix", predictions, kept, classes_);
  const Tensor none = Tensor::zeros({classes_ * classes_}, {DType::f64, places.device()});
  add({scatter_add(none, 0, places.flatten(), kept.to_float(DType::f64).flatten()).reshape({classes_, classes_})});
}

Tensor ConfusionMatrix::score(const Tensor& counts, const Tensor& chances) const {
  Tensor scores = where(chances > 0, diag(counts) / chances, 0);
  if (average_ == Average::none) return scores;
  if (average_ == Average::binary) return where(counts.sum() > 0, scores[1], NAN);
  const Tensor targets = counts.sum(1);
  const Tensor weights = average_ == Average::weighted ? targets : (targets + counts.sum(0) > 0).to_float(DType::f64);
  return (scores * weights).sum() / weights.sum();
}

Tensor ConfusionMatrix::value_of(const std::vector<Tensor>& totals) const { return totals[0]; }

Tensor Precision::value_of(const std::vector<Tensor>& totals) const { return score(totals[0], totals[0].sum(0)); }

Tensor Recall::value_of(const std::vector<Tensor>& totals) const { return score(totals[0], totals[0].sum(1)); }

Tensor F1::value_of(const std::vector<Tensor>& totals) const {
  return score(totals[0], (totals[0].sum(0) + totals[0].sum(1)) / 2);
}

}  // namespace kindling::train
