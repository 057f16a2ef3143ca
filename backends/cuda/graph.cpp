#include "cuda/graph.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "capture/hazards.hpp"
#include "cuda/ferry.hpp"
#include "cuda/gpu.hpp"
#include "cuda/queue.hpp"

namespace kindling::detail::cuda {
namespace {

using OwnedGraph = Owned<cudaGraph_t, cudaGraphDestroy>;
using Nodes = std::vector<cudaGraphNode_t>;

/// Turns what is launched on its stream into a graph, with whatever order the caller asks for.
class Capture {
 public:
  Capture() { check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture"); }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    if (cudaGraph_t abandoned = nullptr; !finished_) {
      if (cudaStreamEndCapture(stream(), &abandoned) == cudaSuccess) cudaGraphDestroy(abandoned);
      cudaGetLastError();
    }
  }

  cudaStream_t stream() const { return stream_.get(); }

  /// The next launch waits for these and nothing else.
  void continue_from(Nodes nodes) {
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
#if CUDART_VERSION >= 13000
    const cudaError_t status = cudaStreamUpdateCaptureDependencies(stream(), nodes.data(), nullptr, nodes.size(),
                                                                   cudaStreamSetCaptureDependencies);
#else
    const cudaError_t status =
        cudaStreamUpdateCaptureDependencies(stream(), nodes.data(), nodes.size(), cudaStreamSetCaptureDependencies);
#endif
    check(status, "cudaStreamUpdateCaptureDependencies");
  }

  /// What the next launch would wait for.
  Nodes tail() const {
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* nodes = nullptr;
    std::size_t count = 0;
#if CUDART_VERSION >= 13000
    const cudaGraphEdgeData* edges = nullptr;
    check(cudaStreamGetCaptureInfo(stream(), &status, nullptr, nullptr, &nodes, &edges, &count),
          "cudaStreamGetCaptureInfo");
#else
    check(cudaStreamGetCaptureInfo(stream(), &status, nullptr, nullptr, &nodes, &count), "cudaStreamGetCaptureInfo");
#endif
    if (status != cudaStreamCaptureStatusActive) check(cudaErrorStreamCaptureInvalidated, "compile");
    return {nodes, nodes + count};
  }

  OwnedGraph finish() {
    finished_ = true;
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream(), &graph), "cudaStreamEndCapture");
    return OwnedGraph(graph);
  }

 private:
  OwnedStream stream_ = make_stream();
  bool finished_ = false;
};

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
  CudaGraph(Gpu& gpu, Schedule& schedule) : gpu_(gpu), schedule_(schedule) {
    add_ports(schedule.arguments, Port::Way::argument, 0);
    add_ports(schedule.positions, Port::Way::position, 0);
    inbound_ = crossings_.size();
    add_ports(schedule.results, Port::Way::result, inbound_);
  }

  void run() override {
    if (schedule_.instructions.empty()) return;
    const UseDevice use(gpu_.index());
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
    return step < inbound_ + schedule_.instructions.size() ? nullptr
                                                           : &crossings_[step - schedule_.instructions.size()];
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
    const Instruction& instruction = schedule_.instructions[step - inbound_];
    for (const Value& x : instruction.inputs) {
      if (!x.is_scalar && x.numel() > 0) touched.read(x.storage->data, x.storage->bytes);
    }
    for (const Value& x : instruction.outputs) touched.write(x.storage->data, x.storage->bytes);
    // The sticky word orders each write to a cell against everything that can fail.
    if (info(instruction.op.id).family == Family::fallible) touched.write(gpu_.failure().pending, sizeof(int));
    if (instruction.op.writes_state) touched.read(gpu_.failure().pending, sizeof(int));
    return touched;
  }

  void record(std::size_t step, const Capture& capture) {
    Crossing* crossing = crossing_at(step);
    if (!crossing) {
      const Instruction& instruction = schedule_.instructions[step - inbound_];
      return queue_->run(instruction.op, instruction.inputs, instruction.outputs);
    }
    void* argument = &crossing->launched;
    const cudaKernelNodeParams kernel = crossing->launched.launch_parameters(&argument, gpu_.multiprocessors());
    check(cudaLaunchKernel(kernel.func, kernel.gridDim, kernel.blockDim, kernel.kernelParams, 0, capture.stream()),
          "cudaLaunchKernel");
    crossing->node = capture.tail().at(0);
  }

  OwnedGraph capture_steps() {
    std::vector<Footprint> footprints(crossings_.size() + schedule_.instructions.size());
    for (std::size_t step = 0; step < footprints.size(); ++step) footprints[step] = footprint(step);
    const auto waits = dependencies(footprints);

    Capture capture;
    queue_.emplace(gpu_, capture.stream());
    std::vector<Nodes> tails;
    Nodes all;
    for (std::size_t step = 0; step < waits.size(); ++step) {
      Nodes before;
      for (const std::size_t earlier : waits[step])
        before.insert(before.end(), tails[earlier].begin(), tails[earlier].end());
      capture.continue_from(before);
      record(step, capture);
      tails.push_back(capture.tail());
      all.insert(all.end(), tails.back().begin(), tails.back().end());
    }
    capture.continue_from(all);  // A capture must end with every branch joined.
    return capture.finish();
  }

  /// Captures the graph, as it must again whenever a cell has moved.
  void build() {
    executable_.reset();
    std::vector<std::pair<Storage*, std::byte*>> real_addresses;
    for (Crossing& crossing : crossings_) {
      crossing.launched = crossing.current();
      for (const Port& port : crossing.ports)
        real_addresses.emplace_back(port.placeholder, std::exchange(port.placeholder->data, port.fixed->data));
    }
    const auto restore = [](const auto* addresses) {
      for (const auto& [placeholder, address] : *addresses) placeholder->data = address;
    };
    const std::unique_ptr<decltype(real_addresses), decltype(restore)> restorer(&real_addresses, restore);
    graph_ = capture_steps();

    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph_.get(), 0), "cudaGraphInstantiate");
    executable_.reset(executable);
    cell_addresses_.clear();
    for (const StorageRef& cell : schedule_.cells) cell_addresses_.push_back(cell->data);
  }

  Gpu& gpu_;
  const Schedule& schedule_;
  std::vector<Crossing> crossings_;
  std::size_t inbound_ = 0;
  std::optional<Queue> queue_;  ///< owns the graph's scratch memory
  std::vector<const std::byte*> cell_addresses_;
  OwnedGraph graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

std::unique_ptr<Executable> make_graph(Gpu& gpu, Schedule& schedule) {
  return std::make_unique<CudaGraph>(gpu, schedule);
}

}  // namespace kindling::detail::cuda
