#pragma once

// Link kindling::nccl to use this.

#include "kindling/distributed/process_group.hpp"

struct ncclComm;  // NOLINT(readability-identifier-naming): a pointer to it is NCCL's ncclComm_t

namespace kindling::distributed {

/// The processes of another group, each with a GPU of its own. Tensors there are summed by NCCL, in order with the
/// GPU's other work and with no wait on the host. Tensors on the CPU, and broadcasts, go through the other group.
class Nccl final : public ProcessGroup {
 public:
  /// Connects the GPUs. `host` must outlive this. Throws if `gpu` is none, or if two processes have the same one.
  Nccl(ProcessGroup& host, Device gpu);
  ~Nccl() override;

 private:
  Tensor add_up(const Tensor& x) override;
  void broadcast_bytes(std::span<std::byte> bytes) override { broadcast_bytes_in(host_, bytes); }

  ProcessGroup& host_;
  Device gpu_;
  ncclComm* communicator_ = nullptr;
};

}  // namespace kindling::distributed
