#pragma once

#include <cstddef>
#include <span>
#include <unordered_set>
#include <vector>

#include "cuda/queue.hpp"
#include "cuda/runtime.hpp"

namespace kindling::detail::cuda {

using OwnedGraph = Owned<cudaGraph_t, cudaGraphDestroy>;

/// A queue that turns what is launched on it into a graph, step by step, in whatever order the caller asks for.
class Capture final : public Queue {
 public:
  /// The scratch memory that the graph needs is added to `memory`.
  Capture(Gpu& gpu, std::vector<StorageRef>& memory) : Capture(gpu, memory, make_stream()) {}
  ~Capture() override;

  /// What is launched from now on waits for those earlier steps, and for no others.
  void begin_step(std::span<const std::size_t> waits);
  /// Returns the nodes that the step ends with.
  const std::vector<cudaGraphNode_t>& end_step();
  OwnedGraph finish();

  void launch_awaiting(const void* kernel, dim3 blocks, int threads, void** arguments) override;
  unsigned* ticket() override;
  unsigned long long* mailbox() override;

 protected:
  StorageRef scratch_storage(std::size_t bytes) override;

 private:
  struct SharedScratch {
    StorageRef storage;
    std::size_t last_step;
  };

  Capture(Gpu& gpu, std::vector<StorageRef>& memory, OwnedStream own_stream);
  std::vector<cudaGraphNode_t> next_waits() const;
  std::byte* own_word();
  void wait_for(std::span<const std::size_t> steps, std::vector<cudaGraphNode_t> nodes = {});

  OwnedStream own_stream_;
  std::vector<StorageRef>& memory_;
  std::vector<SharedScratch> shared_;
  std::vector<std::vector<cudaGraphNode_t>> step_ends_;
  std::unordered_set<cudaGraphNode_t> awaiting_;  ///< the nodes from `launch_awaiting`
  bool finished_ = false;
};

}  // namespace kindling::detail::cuda
