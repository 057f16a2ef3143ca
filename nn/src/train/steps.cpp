#include "src/train/steps.hpp"

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/train/check_fields.hpp"
#include "src/gradient_list.hpp"

namespace kindling {

template <>
struct detail::Packing<Value> : PackingOfParts<> {
  static void pack(const Value& tensor, Packed& packed) { packed.values.push_back(tensor); }
  static Value unpack(Unpacker& from) { return from.next_value(); }
};

void detail::check_batch(const std::vector<Value>& batch, const std::vector<Kind>& kinds) {
  if (std::ranges::equal(batch, kinds, {}, [](const Value& x) { return kind_of(x.dtype); })) return;
  const std::string dtypes = listed(batch, [](const Value& x) { return x.dtype; });
  fail("fit", "the validation batches hold (", dtypes, "), and must have the kinds of the training batches");
}

namespace train {
namespace {

using Batch = std::vector<Value>;

std::int64_t samples_in(const Batch& batch) { return batch[0].shape[0]; }

}  // namespace

Steps make_steps(optim::Optimizer& optimizer, const detail::BatchLoss& loss, Mean& mean_loss, const Checkpoint& saved,
                 const FitOptions& options) {
  const auto forward = [&](const Batch& batch) {
    const Tensor value = loss(batch);
    detail::check_usable("fit", value.raw());
    if (value.numel() != 1) detail::fail("fit", "the loss has shape ", value.shape(), "; return its mean");
    return value.reshape({});
  };
  const auto differentiate = [&, forward, is_checked = std::make_shared<bool>()](const Batch& batch) {
    Tensor value;
    // Eagerly the check has a price, so there only the first step pays it.
    if (std::exchange(*is_checked, true) && !options.compile) {
      value = forward(batch);
    } else {
      check_fields(saved, [&] { value = forward(batch); });
    }
    return std::pair(value.detach(), value.backward());
  };
  const auto update = [&](const Tensor& value, const Gradients& gradients, std::int64_t samples) {
    detail::check(isfinite(value).raw(), loss_is_not_finite);
    optimizer.step(options.max_grad_norm ? optim::clip_grad_norm(gradients, *options.max_grad_norm).gradients
                                         : gradients);
    if (options.after_step) options.after_step();
    // Last, since on a GPU the check would wait for an earlier write, and the optimizer for the check.
    mean_loss.update(value, static_cast<double>(samples));
  };

  Steps steps;
  const auto prepared = [&](auto f) -> decltype(std::function(f)) {
    if (!options.compile) return f;
    auto compiled = compile(f);
    steps.compiled.push_back(compiled);
    return compiled;
  };
  steps.validate = prepared([&mean_loss, forward](const Batch& batch) {
    const NoGrad untracked;
    mean_loss.update(forward(batch), static_cast<double>(samples_in(batch)));
  });
  if (options.group == nullptr) {
    steps.train = prepared([=](const Batch& batch) {
      const auto [value, gradients] = differentiate(batch);
      update(value, gradients, samples_in(batch));
    });
    return steps;
  }
  steps.train = [group = options.group, before = prepared(differentiate),
                 after = prepared(update)](const Batch& batch) {
    const auto [value, gradients] = before(batch);
    // The loss travels with the gradients, so that all processes stop at the same step if one has a NaN.
    std::vector<Tensor> tensors = detail::tensors_of(gradients);
    tensors.push_back(value);
    tensors = group->average(tensors, static_cast<double>(samples_in(batch)));
    after(tensors.back(), detail::with_tensors(gradients, tensors), samples_in(batch));
  };
  return steps;
}

}  // namespace train
}  // namespace kindling
