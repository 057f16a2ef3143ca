#include "cuda/steps.hpp"

#include <algorithm>

#include "cuda/gpu.hpp"
#include "cuda/jit/compiler.hpp"

namespace kindling::detail::cuda {
namespace {

/// Each file costs NVRTC about as much as a small kernel does, and files are what its threads share out.
constexpr std::size_t kernels_in_a_file = 3;

}  // namespace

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
  const auto& [instruction, kernel, blocks] = program_.steps[step];
  if (!instruction.fusion) return queue.run(instruction.op, instruction.inputs, instruction.outputs);

  SmallVector<std::byte*, 16> addresses;
  for (const Inputs values : {Inputs(instruction.inputs), Inputs(instruction.outputs)}) {
    for (const Value& x : values) {
      if (!x.is_scalar) addresses.push_back(x.data());
    }
  }
  SmallVector<void*, 16> arguments;
  for (std::byte*& address : addresses) arguments.push_back(static_cast<void*>(&address));
  queue.launch_awaiting(kernels_[kernel], static_cast<unsigned>(blocks), Tiling::threads, arguments.data());
}

}  // namespace kindling::detail::cuda
