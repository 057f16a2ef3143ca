#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "capture/schedule.hpp"
#include "cuda/jit/program.hpp"
#include "cuda/queue.hpp"
#include "cuda/runtime.hpp"

namespace kindling::detail::cuda {

/// A launch of a generated kernel, whose arguments are all addresses.
struct KernelCall {
  using Addresses = SmallVector<const void*, 16>;

  void launch(Queue& queue);
  /// Makes a node of the graph do this call.
  void put_in(cudaGraphExec_t graph, cudaGraphNode_t node);

  cudaKernel_t kernel = nullptr;
  unsigned blocks = 0;
  /// Those of the inputs that are not scalars come first.
  Addresses addresses = {};
};

/// A schedule's instructions, ready to launch: the kernels of those that are fused have been compiled and loaded.
class Steps {
 public:
  Steps(Gpu& gpu, const Schedule& schedule);
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps();

  std::size_t size() const { return program_.steps.size(); }
  const Instruction& operator[](std::size_t step) const { return program_.steps[step].instruction; }

  /// On the memory that the placeholders point at now.
  void launch(std::size_t step, Queue& queue) const;
  /// What `launch` does for a step that is fused.
  KernelCall call(std::size_t step, Queue& queue) const;

 private:
  struct Library {
    std::string code;  ///< kept, since the runtime may load it lazily
    Owned<cudaLibrary_t, cudaLibraryUnload> handle;
  };

  Gpu& gpu_;
  Program program_;
  std::deque<Library> libraries_;
  std::vector<cudaKernel_t> kernels_;
};

}  // namespace kindling::detail::cuda
