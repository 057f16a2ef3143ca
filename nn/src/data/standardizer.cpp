#include "kindling/data/standardizer.hpp"

#include <limits>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling::data {

Standardizer::Standardizer(Dim features, const StandardizerOptions& options)
    : mean(Tensor::zeros({features}, {.dtype = DType::f64})),
      scale(Tensor::ones({features}, {.dtype = DType::f64})),
      options_(options) {}

void Standardizer::fit(const Tensor& x) {
  check_shape(x);
  if (x.numel() == 0) detail::fail("Standardizer::fit", "the data has shape ", x.shape(), ", and so no samples");
  const Tensor rows = x.detach().reshape({-1, x.size(-1)}).cast(DType::f64);
  if (const IntTensor infinite = isinf(rows).nonzero(); infinite.numel() > 0) {
    detail::fail("Standardizer::fit", "feature ", infinite[0][1].item(), " of sample ", infinite[0][0].item(),
                 " is infinite");
  }
  const BoolTensor present = ~isnan(rows);
  const Tensor count = maximum(present.sum(0), 1).to_float(DType::f64);
  const auto average = [&](const Tensor& values) { return where(present, values, 0).sum(0) / count; };
  const Tensor estimate = average(rows);
  const Tensor center = estimate + average(rows - estimate);  // takes out the rounding of a long sum
  const Tensor deviation = sqrt(average((rows - center) * (rows - center)));
  // A constant may be off by its rounding, which must not be blown up to 1.
  const Tensor rounding = abs(center) * std::numeric_limits<double>::epsilon();
  to(DType::f64);  // the model may have been converted
  mean.assign(center);
  scale.assign(where(deviation > rounding, deviation, 1));
}

Tensor Standardizer::operator()(const Tensor& x) const {
  check_shape(x);
  const Tensor center = mean.value();
  return (((options_.impute ? where(isnan(x), center, x) : x) - center) / scale.value()).cast(x.dtype());
}

Tensor Standardizer::inverse(const Tensor& standardized) const {
  check_shape(standardized);
  return (standardized * scale.value() + mean.value()).cast(standardized.dtype());
}

void Standardizer::check_shape(const Tensor& x) const {
  detail::check_usable("Standardizer", x.raw());
  if (x.dim() == 0 || x.size(-1) != mean.shape()[0]) {
    detail::fail("Standardizer", "the input has shape ", x.shape(), ", and must end in ", mean.shape());
  }
}

}  // namespace kindling::data
