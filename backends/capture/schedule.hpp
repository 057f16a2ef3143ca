#pragma once

// What the planner hands to a backend.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "kindling/op.hpp"
#include "kindling/value.hpp"

namespace kindling::detail {

struct Fusion;
using kindling::name_of;

/// One kernel. Its values are views of placeholders, or scalars. View ops need no instruction: they are in the layouts.
struct Instruction {
  Op op;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  /// Instructions on different sides of a fence are never merged.
  int fences_before = 0;
  /// If set, this takes the place of the op.
  std::shared_ptr<const Fusion> fusion = nullptr;
  /// If there are any, the kernel does these in turn instead, and its inputs and outputs are all of theirs.
  std::vector<Instruction> stages = {};
};

/// That of its one op, or "fused[mul add sum]". Those of stages are joined by "+".
std::string name_of(const Instruction& instruction);

/// Instructions whose placeholders have been given memory. Those in the lists below are pointed anew before each run;
/// the others lie in the arena or hold constants, and never move. Two placeholders may share memory in turn.
struct Schedule {
  std::vector<Instruction> instructions;
  std::vector<StorageRef> arguments;  ///< read only, and somewhere else on every call
  std::vector<StorageRef> results;    ///< fresh on every call
  std::vector<StorageRef> cells;      ///< they seldom move
  std::vector<StorageRef> positions;  ///< each a generator's seed and counter, in host memory
};

/// A schedule as a backend replays it.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// Runs or queues every instruction once. Calls do not overlap.
  virtual void run() = 0;
};

/// A base for hardware that compiles a kernel for each `Fusion`, and so can fuse more than the CPU does.
class KernelGenerator {
 public:
  /// Whether a fusion may start with an f32 product, in the present modes.
  virtual bool generates_products() const = 0;

 protected:
  ~KernelGenerator() = default;
};

}  // namespace kindling::detail
