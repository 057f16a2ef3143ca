#pragma once

#include "cuda/queue.hpp"
#include "src/index_space.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cuda {

/// Each line of `x` as its keys and their positions, sorted stably, in scratch memory [lines, length].
const Candidate* sort_lines(Queue& queue, const Value& x, const Lines& lines, bool descending);

}  // namespace kindling::detail::cuda
