#include "kindling/optim/ema.hpp"

#include <map>

#include "kindling/detail/cell.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/ops/math.hpp"
#include "src/optim/conversions.hpp"
#include "src/settings.hpp"

namespace kindling::optim {
namespace {

AnyState copy_of(const AnyState& source) {
  const Kind kind = kind_of(source.dtype());
  if (kind == Kind::floating) return State(widened(Tensor(source.read())));
  if (kind == Kind::integer) return State(IntTensor(source.read()));
  return State(BoolTensor(source.read()));
}

}  // namespace

EMA::EMA(const nn::Module& model, const EMAOptions& options) : decay_(fraction("EMA", "decay", options.decay)) {
  std::map<const detail::Cell*, std::size_t> positions;
  for (const auto& [name, source] : model.named_states()) {
    const auto [entry, is_new] = positions.emplace(source.cell().get(), pairs_.size());
    const bool averaged =
        source.cell()->is_parameter || (options.use_buffers && kind_of(source.dtype()) == Kind::floating);
    if (is_new) pairs_.push_back({source, copy_of(source), !averaged});
    averages_.emplace_back(name, pairs_[entry->second].average);
  }
  if (pairs_.empty()) detail::fail("EMA", "the model has no parameters or other state");
  n_averaged_ = State(IntTensor::zeros({}, {.device = pairs_[0].source.device()}));
}

// A model may be moved after its average was made. That is no part of an update, so a recording must not see it.
void EMA::follow_model() const {
  const detail::Unintercepted now;
  for (const auto& [source, average, is_copied] : pairs_) {
    average.to(source.device());
    if (kind_of(source.dtype()) == Kind::floating) average.to(detail::compute_dtype(source.dtype()));
  }
  n_averaged_.to(pairs_[0].source.device());
}

void EMA::update() {
  follow_model();
  const Tensor share =
      where(n_averaged_.value() == 0, 1, Tensor::full({}, 1 - decay_, {DType::f64, n_averaged_.device()}));
  for (const auto& [source, average, is_copied] : pairs_) {
    if (is_copied) {
      average.write(source.read());
    } else {
      const Tensor weight = on_device(share, average.device()).cast(average.dtype());
      average.write(lerp(Tensor(average.read()), Tensor(source.read()), weight).raw());
    }
  }
  n_averaged_.assign(n_averaged_.value() + 1);
}

TensorDict EMA::state_dict() const {
  TensorDict dict;
  for (const auto& [name, average] : averages_) dict.set(name, average.read());
  return dict;
}

NamedStates EMA::named_states() const {
  NamedStates named = {{"n_averaged", n_averaged_}};
  for (const auto& [name, average] : averages_) named.emplace_back("module." + name, average);
  return named;
}

}  // namespace kindling::optim
