#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "capture/schedule.hpp"
#include "cuda/jit/tiling.hpp"
#include "src/function_ref.hpp"

namespace kindling::detail::cuda {

/// The steps that a GPU takes for some instructions, and the source of the kernels for those that are fused. Where
/// several blocks share a sum, a further step adds up their parts, so only the sum's own readers wait for that.
class Program {
 public:
  using Allocate = FunctionRef<StorageRef(std::size_t)>;

  struct Kernel {
    std::string name, source;
  };

  struct Step {
    Instruction instruction;
    /// If it is fused or has stages, its place among the `kernels`.
    std::size_t kernel = 0;
    std::int64_t blocks = 0;
  };

  /// `allocate` gives the memory for the parts of sums.
  Program(std::span<const Instruction> instructions, int multiprocessors, Allocate allocate);

  /// A file for NVRTC to compile.
  static std::string source_of(std::span<const Kernel> some);

  std::vector<Step> steps;
  std::vector<Kernel> kernels;

 private:
  struct Scratch {
    StorageRef storage;
    std::size_t last_step;
  };

  void add_fused(Instruction instruction, int multiprocessors, Allocate allocate);
  void add_optimizer(const Instruction& instruction, int multiprocessors);
  void add_kernel(Instruction instruction, const Tiling& tiling, std::int64_t terms = 0);
  /// The place among the `kernels` of the one with this source, which is added if it is new.
  std::size_t number_of(std::string source, const Fusion& fusion);
  StorageRef scratch(std::size_t bytes, Allocate allocate);

  std::map<std::string, std::size_t> kernel_numbers_;  ///< by source, so that equal layers share their kernels
  std::vector<Scratch> scratch_;
};

}  // namespace kindling::detail::cuda
