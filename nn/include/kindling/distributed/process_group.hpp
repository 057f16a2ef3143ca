#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "kindling/checkpoint.hpp"
#include "kindling/gradients.hpp"

namespace kindling::distributed {

/// Processes that train one model together. `Mpi` and `Nccl` are the engines, each in a library of its own. Every
/// process must make the same calls in the same order, and outside `compile`. One whose shapes differ from rank 0's
/// throws.
class ProcessGroup {
 public:
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  virtual ~ProcessGroup() = default;

  /// From 0 to `size() - 1`.
  int rank() const { return rank_; }
  int size() const { return size_; }
  /// For `LoaderOptions::shard`.
  data::Shard shard() const { return {rank_, size_}; }

  /// Gives every process what rank 0 has, as if that had saved it and they had loaded it.
  void broadcast(nn::Module& model);
  void broadcast(const Checkpoint& parts);

  /// The sum over the processes, with no history.
  Tensor sum(const Tensor& x);
  /// The mean over the processes, sent as one flat buffer. `weight` is the number of samples behind this process's
  /// part, if those can differ.
  std::vector<Tensor> average(const std::vector<Tensor>& tensors, double weight = 1);
  Gradients average(const Gradients& gradients, double weight = 1);

 protected:
  ProcessGroup(int rank, int size) : rank_(rank), size_(size) {}

  /// For an engine to supply: `sum` for a contiguous f32 or f64 tensor that is not empty.
  virtual Tensor add_up(const Tensor& x) = 0;
  /// For an engine to supply: overwrites this host memory with rank 0's, which has the same size.
  virtual void broadcast_bytes(std::span<std::byte> bytes) = 0;

  /// The same two of another group, for an engine that is built on one.
  static Tensor add_up_in(ProcessGroup& group, const Tensor& x) { return group.add_up(x); }
  static void broadcast_bytes_in(ProcessGroup& group, std::span<std::byte> bytes) { group.broadcast_bytes(bytes); }

 private:
  std::string text_of_root(std::string text);
  void require_same(std::string_view who, const std::string& description);

  int rank_;
  int size_;
};

}  // namespace kindling::distributed
