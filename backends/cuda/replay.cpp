#include "cuda/replay.hpp"

#include <unordered_map>

#include "cuda/gpu.hpp"
#include "cuda/graph.hpp"
#include "cuda/redirections.hpp"
#include "cuda/steps.hpp"
#include "cuda/timing.hpp"

namespace kindling::detail::cuda {
namespace {

/// A graph copies most arguments in and its results out. So many bytes of that take about as long as one launch.
constexpr std::size_t bytes_per_launch = std::size_t{4} << 20;

/// Keeps its scratch memory, so that later runs allocate nothing. All is on one stream, so each step may use all of it.
class Rerun final : public Queue {
 public:
  using Queue::Queue;

  void begin_step() { used_ = 0; }

 protected:
  StorageRef scratch_storage(std::size_t bytes) override {
    if (used_ == kept_.size()) kept_.emplace_back();
    StorageRef& storage = kept_[used_++];
    if (!storage || storage->bytes < bytes) storage = gpu.allocate(bytes);
    return storage;
  }

 private:
  std::vector<StorageRef> kept_;
  std::size_t used_ = 0;
};

bool is_worth_a_graph(const Schedule& schedule, const Steps& steps, const GraphArguments& arguments) {
  std::size_t carried = 0;
  for (const StorageRef& argument : arguments.copied) carried += argument->bytes;
  for (const StorageRef& result : schedule.results) carried += result->bytes;
  return steps.size() > 1 + carried / bytes_per_launch;
}

class Replay final : public Executable {
 public:
  Replay(Gpu& gpu, const Schedule& schedule)
      : gpu_(gpu), schedule_(schedule), steps_(gpu, schedule), graph_arguments_(schedule), queue_(gpu) {
    if (is_worth_a_graph(schedule, steps_, graph_arguments_))
      graph_ = make_graph(gpu, schedule, steps_, graph_arguments_);
  }

  void run() override {
    const UseDevice use(gpu_.index());
    const bool uses_graph = graph_ && !KernelLog::current;
    Redirections meanwhile;
    for (const StorageRef& argument : uses_graph ? graph_arguments_.in_place : schedule_.arguments) {
      // Generated kernels count on an alignment that a view need not have.
      if (reinterpret_cast<std::uintptr_t>(argument->data) % 16 != 0) meanwhile.add(*argument, copy_of(*argument));
    }
    if (uses_graph) return graph_->run();
    for (const StorageRef& position : schedule_.positions) meanwhile.add(*position, copy_of(*position));
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const Instruction& step = steps_[i];
      queue_.begin_step();
      const auto launch = [&] { steps_.launch(i, queue_); };
      KernelLog::current ? time_kernels(gpu_, name_of(step), step.inputs, step.outputs, launch) : launch();
    }
  }

 private:
  std::byte* copy_of(const Storage& placeholder) {
    StorageRef& copy = copies_[&placeholder];
    if (!copy) copy = gpu_.allocate(placeholder.bytes);
    check(cudaMemcpyAsync(copy->data, placeholder.data, placeholder.bytes, cudaMemcpyDefault, gpu_.stream()),
          "cudaMemcpyAsync");
    return copy->data;
  }

  Gpu& gpu_;
  const Schedule& schedule_;
  Steps steps_;
  GraphArguments graph_arguments_;
  std::unique_ptr<Executable> graph_;
  Rerun queue_;
  std::unordered_map<const Storage*, StorageRef> copies_;
};

}  // namespace

std::unique_ptr<Executable> make_replay(Gpu& gpu, const Schedule& schedule) {
  const UseDevice use(gpu.index());
  return std::make_unique<Replay>(gpu, schedule);
}

}  // namespace kindling::detail::cuda
