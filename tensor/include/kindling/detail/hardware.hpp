#pragma once

#include <memory>
#include <span>

#include "kindling/backend.hpp"

namespace kindling::detail {

class Executable;
struct Schedule;

/// A backend that owns memory and kernels. `run` does what all hardware shares: it checks the op against the op table,
/// makes views, hands the op to `compile` while that records, and allocates outputs. The rest is `execute`.
class Hardware : public Backend {
 public:
  Values run(const Op& op, std::span<const Value> inputs) final;

  /// Fills `outputs`, which are allocated. The op has been checked, and is no view. Outputs are contiguous, except that
  /// a plan may give `attention_gradient` slices of one buffer.
  virtual void execute(const Op& op, std::span<const Value> inputs, std::span<const Value> outputs) = 0;
  /// Whether `execute` takes this coarse op with floats of this dtype. If not, it runs as its decomposition.
  virtual bool has_kernel(OpId id, DType dtype) const = 0;
  /// Gets a compiled plan ready to replay. The schedule outlives the result.
  virtual std::unique_ptr<Executable> prepare(Schedule& schedule) = 0;

  /// How many of the host's threads may work on its tensors at once.
  virtual int thread_count() const { return 1; }

  virtual MemoryStats memory_stats() const = 0;
  virtual void reset_peak_memory() = 0;
  virtual void empty_cache() = 0;

  /// Whether the host can read this hardware's memory directly.
  bool is_host() const { return is_host_; }

 protected:
  explicit Hardware(bool is_host) : Backend(this, nullptr, false), is_host_(is_host) {}

 private:
  bool is_host_;
};

}  // namespace kindling::detail
