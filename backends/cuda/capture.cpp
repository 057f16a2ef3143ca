#include "cuda/capture.hpp"

#include <algorithm>
#include <numeric>

#include "cuda/gpu.hpp"

namespace kindling::detail::cuda {
namespace {

/// Below this, a step's own scratch memory costs less than having it wait for another's.
constexpr std::size_t worth_sharing = std::size_t{16} << 10;

}  // namespace

Capture::Capture(Gpu& gpu, std::vector<StorageRef>& memory, OwnedStream own_stream)
    : Queue(gpu), own_stream_(std::move(own_stream)), memory_(memory) {
  stream = own_stream_.get();
  // Relaxed, so that this thread may allocate meanwhile, and others may do anything.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
}

Capture::~Capture() {
  if (finished_) return;
  if (cudaGraph_t abandoned = nullptr; cudaStreamEndCapture(stream, &abandoned) == cudaSuccess)
    cudaGraphDestroy(abandoned);
  cudaGetLastError();
}

void Capture::begin_step(std::span<const std::size_t> waits) { wait_for(waits); }

const std::vector<cudaGraphNode_t>& Capture::end_step() { return step_ends_.emplace_back(next_waits()); }

OwnedGraph Capture::finish() {
  std::vector<std::size_t> all(step_ends_.size());
  std::iota(all.begin(), all.end(), 0);
  wait_for(all);  // A capture must end with every branch joined.
  finished_ = true;
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  return OwnedGraph(graph);
}

unsigned* Capture::ticket() { return reinterpret_cast<unsigned*>(own_word()); }

unsigned long long* Capture::mailbox() { return reinterpret_cast<unsigned long long*>(own_word()); }

// The kernels of a graph may overlap, so they share none.
std::byte* Capture::own_word() { return memory_.emplace_back(gpu.zeroed_word())->data; }

StorageRef Capture::scratch_storage(std::size_t bytes) {
  if (bytes < worth_sharing) return memory_.emplace_back(gpu.allocate(bytes));
  const std::size_t step = step_ends_.size();
  SharedScratch* idlest = nullptr;
  for (SharedScratch& shared : shared_) {
    if (shared.storage->bytes >= bytes && shared.last_step < (idlest ? idlest->last_step : step)) idlest = &shared;
  }
  if (!idlest) return shared_.emplace_back(SharedScratch{memory_.emplace_back(gpu.allocate(bytes)), step}).storage;
  wait_for({&idlest->last_step, 1}, next_waits());
  idlest->last_step = step;
  return idlest->storage;
}

// In a graph, only a chain of such kernels gains. Starting early beside any other kind upsets how the blocks of the
// kernels that follow spread over the GPU, which can double a convolution's time.
void Capture::launch_awaiting(const void* kernel, dim3 blocks, int threads, void** arguments) {
  const std::vector<cudaGraphNode_t> waits = next_waits();
  launch(kernel, blocks, threads, arguments, waits.size() == 1 && awaiting_.contains(waits[0]));
  awaiting_.insert(next_waits().at(0));
}

std::vector<cudaGraphNode_t> Capture::next_waits() const {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &edges, &count),
        "cudaStreamGetCaptureInfo");
  if (status != cudaStreamCaptureStatusActive) check(cudaErrorStreamCaptureInvalidated, "compile");
  return {nodes, nodes + count};
}

void Capture::wait_for(std::span<const std::size_t> steps, std::vector<cudaGraphNode_t> nodes) {
  for (const std::size_t step : steps) nodes.insert(nodes.end(), step_ends_[step].begin(), step_ends_[step].end());
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  check(cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                            cudaStreamSetCaptureDependencies),
        "cudaStreamUpdateCaptureDependencies");
}

}  // namespace kindling::detail::cuda
