#pragma once

#include <memory>

#include "capture/schedule.hpp"

namespace kindling::detail::cuda {

class Gpu;

/// The schedule as one CUDA graph, in which kernels that share no memory may run side by side.
std::unique_ptr<Executable> make_graph(Gpu& gpu, Schedule& schedule);

}  // namespace kindling::detail::cuda
