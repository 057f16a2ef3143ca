#pragma once

// Link kindling::mpi to use this.

#include "kindling/distributed/process_group.hpp"

namespace kindling::distributed {

/// The processes that `mpirun` started; without it, this one alone. Tensors on a GPU travel through host memory.
///
/// The first `Mpi` initializes MPI, unless the program has. It is then finalized when the program exits with status 0.
/// Any other exit leaves it open, which makes `mpirun` end the processes that would wait for this one.
class Mpi final : public ProcessGroup {
 public:
  Mpi();

  /// The rank among the processes on this machine, by which to choose a GPU.
  int local_rank() const;

 private:
  Tensor add_up(const Tensor& x) override;
  void broadcast_bytes(std::span<std::byte> bytes) override;
};

}  // namespace kindling::distributed
