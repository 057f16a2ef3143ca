#include "cuda/graph.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "capture/hazards.hpp"
#include "cuda/capture.hpp"
#include "cuda/ferry.hpp"
#include "cuda/gpu.hpp"
#include "cuda/redirections.hpp"
#include "cuda/steps.hpp"

namespace kindling::detail::cuda {
namespace {

/// Pointing a kernel anew takes time on the host, which copying a smaller argument, or one with more readers, saves.
constexpr std::size_t least_bytes_in_place = std::size_t{64} << 10;
constexpr int most_readers_in_place = 4;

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

/// A generated kernel that reads an argument where it lies, and so is pointed anew for each call.
struct Reader {
  /// Tells whether any of its arguments has moved.
  bool follow() {
    bool has_moved = false;
    for (const auto& [place, x] : arguments) has_moved |= std::exchange(call.addresses[place], x->data()) != x->data();
    return has_moved;
  }

  std::vector<std::pair<std::size_t, const Value*>> arguments;  ///< with their places among the addresses
  KernelCall call = {};
  cudaGraphNode_t node = nullptr;
};

class CudaGraph final : public Executable {
 public:
  CudaGraph(Gpu& gpu, const Schedule& schedule, const Steps& steps, const GraphArguments& arguments)
      : gpu_(gpu), schedule_(schedule), steps_(steps) {
    add_ports(arguments.copied, Port::Way::argument, 0);
    add_ports(schedule.positions, Port::Way::position, 0);
    inbound_ = crossings_.size();
    add_ports(schedule.results, Port::Way::result, inbound_);
    add_readers(arguments.in_place);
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
    for (auto& [step, reader] : readers_) {
      if (reader.follow()) reader.call.put_in(executable_.get(), reader.node);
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

  void add_readers(const std::vector<StorageRef>& arguments) {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      std::size_t place = 0;
      for (const Value& x : steps_[i].inputs) {
        if (x.is_scalar) continue;
        if (std::ranges::count(arguments, x.storage) > 0) readers_[inbound_ + i].arguments.emplace_back(place, &x);
        ++place;
      }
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
    if (readers_.contains(step)) return (readers_[step].call = steps_.call(step - inbound_, capture)).launch(capture);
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
      if (readers_.contains(step)) readers_[step].node = nodes.at(0);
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
  std::map<std::size_t, Reader> readers_;  ///< by step
  std::vector<StorageRef> scratch_;
  std::vector<const std::byte*> cell_addresses_;
  OwnedGraph graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

GraphArguments::GraphArguments(const Schedule& schedule) {
  for (const StorageRef& argument : schedule.arguments) {
    int readers = 0;
    bool are_generated = true;
    for (const Instruction& instruction : schedule.instructions) {
      if (std::ranges::count(instruction.inputs, argument, &Value::storage) == 0) continue;
      ++readers;
      are_generated &= instruction.fusion != nullptr;
    }
    const bool stays = argument->bytes >= least_bytes_in_place && are_generated && readers <= most_readers_in_place;
    (stays ? in_place : copied).push_back(argument);
  }
}

std::unique_ptr<Executable> make_graph(Gpu& gpu, const Schedule& schedule, const Steps& steps,
                                       const GraphArguments& arguments) {
  return std::make_unique<CudaGraph>(gpu, schedule, steps, arguments);
}

}  // namespace kindling::detail::cuda
