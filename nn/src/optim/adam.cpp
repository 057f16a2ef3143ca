#include "kindling/optim/adam.hpp"

#include <algorithm>

#include "kindling/detail/adam_operands.hpp"
#include "kindling/detail/cell.hpp"
#include "kindling/detail/fail.hpp"
#include "src/optim/conversions.hpp"
#include "src/settings.hpp"

namespace kindling::optim {

Adam::Adam(const Groups& groups, const AdamOptions& options, bool decoupled)
    : Optimizer(decoupled ? "AdamW" : "Adam", groups, options.lr, options.weight_decay),
      settings_{1, options.betas.first, options.betas.second, options.eps, 0, decoupled} {
  const char* who = decoupled ? "AdamW" : "Adam";
  for (const double beta : {settings_.beta1, settings_.beta2}) {
    if (!(beta >= 0 && beta < 1))
      detail::fail(who, "one of the betas is ", beta, ", and must be at least 0 and less than 1");
  }
  not_negative(who, "eps", options.eps);
}

void Adam::update(std::span<const Update> updates, const Tensor& lr) {
  while (!updates.empty()) {
    const Update& first = updates[0];
    const auto end = std::ranges::find_if(updates, [&](const Update& other) {
      return other.lr_scale != first.lr_scale || other.weight_decay != first.weight_decay ||
             other.parameter.dtype() != first.parameter.dtype() || other.parameter.device() != first.parameter.device();
    });
    update_alike({updates.begin(), end}, lr);
    updates = {end, updates.end()};
  }
}

void Adam::update_alike(std::span<const Update> updates, const Tensor& lr) {
  using Role = detail::AdamOperands::Role;
  const detail::AdamOperands operands{updates.size()};
  const DType dtype = updates[0].parameter.dtype();
  const Device device = updates[0].parameter.device();
  const auto fitted = [device](const Tensor& x, DType to) { return on_device(x, device).cast(to).contiguous().raw(); };

  std::vector<detail::CellRef> cells(operands.outputs());
  std::vector<Value> others;
  others.reserve(operands.count + 1);
  for (std::size_t i = 0; i < operands.count; ++i) {
    cells[operands.at(Role::parameter, i)] = updates[i].parameter.cell();
    cells[operands.at(Role::mean, i)] = exp_avg_[updates[i].index].cell();
    cells[operands.at(Role::square, i)] = exp_avg_sq_[updates[i].index].cell();
    cells[operands.at(Role::step, i)] = step_[updates[i].index].cell();
    others.push_back(fitted(updates[i].gradient, dtype));
  }
  others.push_back(fitted(lr, detail::compute_dtype(lr.dtype())));

  detail::attr::Adam settings = settings_;
  settings.lr_scale = updates[0].lr_scale;
  settings.weight_decay = updates[0].weight_decay;
  detail::update_cells({OpId::adam, settings}, cells, others);
}

}  // namespace kindling::optim
