#pragma once

#include <functional>

#include "kindling/checkpoint.hpp"

namespace kindling::train {

/// Runs `forward`, and throws if it used a parameter that `model` does not list, which would not be moved, trained or
/// saved. Parameters that are frozen, or used under `NoGrad`, pass. It works inside `compile`, where it costs nothing.
void check_fields(const nn::Module& model, const std::function<void()>& forward);
/// The same for a parameter that none of these parts holds.
void check_fields(const Checkpoint& parts, const std::function<void()>& forward);

}  // namespace kindling::train
