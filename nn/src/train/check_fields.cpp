#include "kindling/train/check_fields.hpp"

#include <map>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "src/slots.hpp"

namespace kindling::train {
namespace {

using detail::concat;

/// Notes the parameters that are read and not listed. The gradients would not show them: `to` has left such a parameter
/// behind, off the autodiff device.
class Watcher final : public detail::Interceptor {
 public:
  explicit Watcher(const Checkpoint& parts) {
    const detail::Unintercepted now;
    const detail::Slots slots = detail::slots_of(parts, "check_fields");
    for (const detail::TensorSlot& slot : slots.tensors) names_.emplace(slot.cell, slot.name);
  }

  detail::Array read(const detail::CellRef& cell) override {
    if (cell->is_parameter) note(*cell);
    return Interceptor::read(cell);
  }

  void throw_if_any() const {
    if (report_.empty()) return;
    detail::fail("check_fields",
                 "the forward pass uses parameters that are missing from KINDLING_FIELDS, and so would ",
                 "not be moved, trained or saved:", report_,
                 "\nList them or their layer there. Freeze any that are meant to stay out, or use them under NoGrad");
  }

 private:
  void note(const detail::Cell& cell) {
    if (const auto found = names_.find(&cell); found != names_.end()) {
      if (!found->second.empty()) latest_ = found->second;
    } else if (is_grad_enabled() && !cell.frozen) {
      report_ += concat("\n  one of shape ", cell.shape, ", used ",
                        latest_.empty() ? "before any that is listed" : "after " + detail::printable(latest_));
      names_.emplace(&cell, "");
    }
  }

  std::map<const void*, std::string> names_;  ///< empty for a cell that has been reported
  std::string latest_;
  std::string report_;
};

}  // namespace

void check_fields(const Checkpoint& parts, const std::function<void()>& forward) {
  Watcher watcher(parts);
  try {
    forward();
  } catch (const Error&) {
    watcher.throw_if_any();  // On a GPU, a parameter that was left on the CPU is the likely cause.
    throw;
  }
  watcher.throw_if_any();
}

void check_fields(const nn::Module& model, const std::function<void()>& forward) {
  check_fields({{"model", model}}, forward);
}

}  // namespace kindling::train
