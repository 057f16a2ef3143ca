#pragma once

#include <memory>

#include "capture/schedule.hpp"

namespace kindling::detail::cuda {

class Gpu;
class Steps;

/// A schedule's steps as one CUDA graph, in which kernels that share no memory may run side by side. The GPU must be
/// the current one while it runs.
std::unique_ptr<Executable> make_graph(Gpu& gpu, const Schedule& schedule, const Steps& steps);

}  // namespace kindling::detail::cuda
