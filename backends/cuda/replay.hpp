#pragma once

#include <memory>

#include "capture/schedule.hpp"

namespace kindling::detail::cuda {

class Gpu;

/// The schedule as one CUDA graph, or as plain launches where those cost less, and under a profiler.
std::unique_ptr<Executable> make_replay(Gpu& gpu, const Schedule& schedule);

}  // namespace kindling::detail::cuda
