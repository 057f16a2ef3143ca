#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "kindling/value.hpp"

namespace kindling::detail {

/// Shows a tensor's elements to `visit` in row-major order, a few megabytes at most at a time, so that neither a view
/// nor a tensor on a GPU is ever copied whole.
void for_each_piece(const Value& tensor, const std::function<void(std::span<const std::byte>)>& visit);

}  // namespace kindling::detail
