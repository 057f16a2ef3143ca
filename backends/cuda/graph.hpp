#pragma once

#include <memory>
#include <vector>

#include "capture/schedule.hpp"

namespace kindling::detail::cuda {

class Gpu;
class Steps;

/// How a graph gets at each of a schedule's arguments.
struct GraphArguments {
  explicit GraphArguments(const Schedule& schedule);

  std::vector<StorageRef> copied;
  std::vector<StorageRef> in_place;  ///< large, and read by a few generated kernels alone
};

/// A schedule's steps as one CUDA graph, in which kernels that share no memory may run side by side. The GPU must be
/// the current one while it runs.
std::unique_ptr<Executable> make_graph(Gpu& gpu, const Schedule& schedule, const Steps& steps,
                                       const GraphArguments& arguments);

}  // namespace kindling::detail::cuda
