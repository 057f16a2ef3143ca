#include "cuda/graph.hpp"

#include <algorithm>
#include <cstring>

#include "capture/hazards.hpp"
#include "cuda/capture.hpp"
#include "cuda/ferry.hpp"
#include "cuda/gpu.hpp"
#include "cuda/redirections.hpp"
#include "cuda/steps.hpp"

namespace kindling::detail::cuda {
namespace {

/// A placeholder that is somewhere else on each call, and the fixed buffer that the graph uses in its place.
struct Port {
  enum class Way : std::uint8_t { argument, position, result };

  Ferry::Load load() const {
    Ferry::Load load{fixed->data, placeholder->data, placeholder->bytes, {}};
    if (way == Way::result) load = {placeholder->data, fixed->data, placeholder->bytes, {}};
    if (way == Way::position) std::memcpy(load.words, std::exchange(load.from, nullptr), sizeof load.words);
    return load;
  }

  Storage* placeholder;
  StorageRef fixed;
  Way way;
};

/// One ferry kernel of the graph.
struct Crossing {
  Ferry current() const {
    Ferry ferry;
    for (const Port& port : ports) ferry.loads[ferry.count++] = port.load();
    return ferry;
  }

  std::vector<Port> ports;
  Ferry launched = {};
  cudaGraphNode_t node = nullptr;
};

class CudaGraph final : public Executable {
 public:
  CudaGraph(Gpu& gpu, const Schedule& schedule, const Steps& steps) : gpu_(gpu), schedule_(schedule), steps_(steps) {
    add_ports(schedule.arguments, Port::Way::argument, 0);
    add_ports(schedule.positions, Port::Way::position, 0);
    inbound_ = crossings_.size();
    add_ports(schedule.results, Port::Way::result, inbound_);
  }

  void run() override {
    if (!executable_ ||
        !std::ranges::equal(schedule_.cells, cell_addresses_, {}, [](const StorageRef& cell) { return cell->data; }))
      build();
    for (Crossing& crossing : crossings_) {
      Ferry ferry = crossing.current();
      if (ferry == crossing.launched) continue;
      void* argument = &ferry;
      const cudaKernelNodeParams parameters = ferry.launch_parameters(&argument, gpu_.multiprocessors());
      check(cudaGraphExecKernelNodeSetParams(executable_.get(), crossing.node, &parameters),
            "cudaGraphExecKernelNodeSetParams");
      crossing.launched = ferry;
    }
    check(cudaGraphLaunch(executable_.get(), gpu_.stream()), "cudaGraphLaunch");
  }

 private:
  void add_ports(const std::vector<StorageRef>& placeholders, Port::Way way, std::size_t first_crossing) {
    for (const StorageRef& placeholder : placeholders) {
      if (crossings_.size() == first_crossing || crossings_.back().ports.size() == Ferry::capacity)
        crossings_.emplace_back();
      crossings_.back().ports.push_back({placeholder.get(), gpu_.allocate(placeholder->bytes), way});
    }
  }

  /// The steps are the inbound crossings, the instructions, and the outbound crossings. Null for an instruction.
  Crossing* crossing_at(std::size_t step) {
    if (step < inbound_) return &crossings_[step];
    return step < inbound_ + steps_.size() ? nullptr : &crossings_[step - steps_.size()];
  }

  Footprint footprint(std::size_t step) {
    Footprint touched;
    if (const Crossing* crossing = crossing_at(step)) {
      for (const Port& port : crossing->ports) {
        port.way == Port::Way::result ? touched.read(port.fixed->data, port.fixed->bytes)
                                      : touched.write(port.fixed->data, port.fixed->bytes);
      }
      return touched;
    }
    const Instruction& instruction = steps_[step - inbound_];
    for (const Value& x : instruction.inputs) {
      if (!x.is_scalar && x.numel() > 0) touched.read(x.storage->data, x.storage->bytes);
    }
    for (const Value& x : instruction.outputs) touched.write(x.storage->data, x.storage->bytes);
    // The sticky word orders each write to a cell against everything that can fail.
    if (info(instruction.op.id).family == Family::fallible) touched.write(gpu_.failure().pending, sizeof(int));
    if (instruction.op.writes_state) touched.read(gpu_.failure().pending, sizeof(int));
    return touched;
  }

  void launch(std::size_t step, Capture& capture) {
    Crossing* crossing = crossing_at(step);
    if (!crossing) return steps_.launch(step - inbound_, capture);
    void* argument = &crossing->launched;
    const cudaKernelNodeParams kernel = crossing->launched.launch_parameters(&argument, gpu_.multiprocessors());
    capture.launch_awaiting(kernel.func, kernel.gridDim, static_cast<int>(kernel.blockDim.x), kernel.kernelParams);
  }

  OwnedGraph capture_steps() {
    Redirections meanwhile;
    for (const Crossing& crossing : crossings_) {
      for (const Port& port : crossing.ports) meanwhile.add(*port.placeholder, port.fixed->data);
    }
    std::vector<Footprint> footprints(crossings_.size() + steps_.size());
    for (std::size_t step = 0; step < footprints.size(); ++step) footprints[step] = footprint(step);
    const auto waits = dependencies(footprints);

    Capture capture(gpu_, scratch_);
    for (std::size_t step = 0; step < waits.size(); ++step) {
      capture.begin_step(waits[step]);
      launch(step, capture);
      const auto& nodes = capture.end_step();
      if (Crossing* crossing = crossing_at(step)) crossing->node = nodes.at(0);
    }
    return capture.finish();
  }

  /// Captures the graph, as it must again whenever a cell has moved.
  void build() {
    executable_.reset();
    scratch_.clear();
    for (Crossing& crossing : crossings_) crossing.launched = crossing.current();
    graph_ = capture_steps();

    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph_.get(), 0), "cudaGraphInstantiate");
    executable_.reset(executable);
    cell_addresses_.clear();
    for (const StorageRef& cell : schedule_.cells) cell_addresses_.push_back(cell->data);
  }

  Gpu& gpu_;
  const Schedule& schedule_;
  const Steps& steps_;
  std::vector<Crossing> crossings_;
  std::size_t inbound_ = 0;
  std::vector<StorageRef> scratch_;
  std::vector<const std::byte*> cell_addresses_;
  OwnedGraph graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

std::unique_ptr<Executable> make_graph(Gpu& gpu, const Schedule& schedule, const Steps& steps) {
  return std::make_unique<CudaGraph>(gpu, schedule, steps);
}

}  // namespace kindling::detail::cuda
