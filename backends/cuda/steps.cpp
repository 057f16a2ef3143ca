#include "cuda/steps.hpp"

#include <algorithm>

#include "capture/fusion.hpp"
#include "cuda/gpu.hpp"
#include "cuda/jit/compiler.hpp"
#include "cuda/optimizer.hpp"

namespace kindling::detail::cuda {
namespace {

/// Each file costs NVRTC about as much as a small kernel does, and files are what its threads share out.
constexpr std::size_t kernels_in_a_file = 3;

KernelCall::Addresses addresses_for(const Instruction& fused, Queue& queue) {
  KernelCall::Addresses addresses;
  for (const Inputs values : {Inputs(fused.inputs), Inputs(fused.outputs)}) {
    for (const Value& x : values) {
      if (!x.is_scalar) addresses.push_back(x.data());
    }
  }
  if (const int* guard = queue.guard(fused.op.writes_state)) addresses.push_back(guard);
  if (fused.fusion->ends_with_adam()) addresses.push_back(queue.ticket());
  return addresses;
}

SmallVector<void*, 16> arguments_of(KernelCall::Addresses& addresses) {
  SmallVector<void*, 16> arguments;
  for (const void*& address : addresses) arguments.push_back(static_cast<void*>(&address));
  return arguments;
}

}  // namespace

void KernelCall::launch(Queue& queue) {
  queue.launch_awaiting(kernel, blocks, Tiling::threads, arguments_of(addresses).data());
}

void KernelCall::put_in(cudaGraphExec_t graph, cudaGraphNode_t node) {
  auto arguments = arguments_of(addresses);
  const cudaKernelNodeParams parameters{kernel, blocks, Tiling::threads, 0, arguments.data(), nullptr};
  check(cudaGraphExecKernelNodeSetParams(graph, node, &parameters), "cudaGraphExecKernelNodeSetParams");
}

Steps::Steps(Gpu& gpu, const Schedule& schedule)
    : gpu_(gpu),
      program_(schedule.instructions, gpu.multiprocessors(), [&](std::size_t bytes) { return gpu.allocate(bytes); }) {
  const std::span<const Program::Kernel> all = program_.kernels;
  std::vector<std::string> sources;
  for (std::size_t first = 0; first < all.size(); first += kernels_in_a_file)
    sources.push_back(Program::source_of(all.subspan(first, std::min(kernels_in_a_file, all.size() - first))));

  for (std::string& code : compile_all(sources, gpu.capability(), KernelCache::from_environment())) {
    Library& library = libraries_.emplace_back(Library{std::move(code), nullptr});
    cudaLibrary_t handle = nullptr;
    check(cudaLibraryLoadData(&handle, library.code.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "cudaLibraryLoadData");
    library.handle.reset(handle);
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    check(cudaLibraryGetKernel(&kernels_.emplace_back(), libraries_[i / kernels_in_a_file].handle.get(),
                               all[i].name.c_str()),
          "cudaLibraryGetKernel");
  }
}

Steps::~Steps() {
  if (!libraries_.empty()) cudaStreamSynchronize(gpu_.stream());  // Their kernels may still be queued.
}

void Steps::launch(std::size_t step, Queue& queue) const {
  const Instruction& instruction = (*this)[step];
  if (instruction.fusion) return call(step, queue).launch(queue);
  if (instruction.stages.empty()) return queue.run(instruction.op, instruction.inputs, instruction.outputs);
  const OptimizerStages stages(instruction.stages);
  KernelCall::Addresses addresses = addresses_for(stages.numbers, queue);
  stages.launch(queue, kernels_[program_.steps[step].kernel], arguments_of(addresses));
}

KernelCall Steps::call(std::size_t step, Queue& queue) const {
  const auto& [instruction, kernel, blocks] = program_.steps[step];
  return {kernels_[kernel], static_cast<unsigned>(blocks), addresses_for(instruction, queue)};
}

}  // namespace kindling::detail::cuda
