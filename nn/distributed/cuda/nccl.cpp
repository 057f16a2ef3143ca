// NCCL is called from custom ops, whose kernels are given the GPU's stream and run while that GPU is current.

#include "kindling/distributed/nccl.hpp"

#include <nccl.h>

#include <exception>

#include "kindling/custom_op.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::distributed {
namespace {

void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) detail::fail(call, ncclGetErrorString(status), "; ", ncclGetLastError(nullptr));
}

/// Runs `kernel` from `x` into a new tensor like it.
Tensor launch(const char* name, const Tensor& x, std::function<void(const KernelArgs&)> kernel) {
  const auto same = [](const std::vector<TensorSpec>& inputs) { return inputs; };
  return CustomOp({.name = name, .outputs = same, .cuda = std::move(kernel)})(x);
}

template <class T>
void all_reduce(const KernelArgs& k, ncclDataType_t type, ncclComm_t communicator) {
  check(ncclAllReduce(k.input<T>(0), k.output<T>(0), k.input<T>(0).size(), type, ncclSum, communicator, k.stream()),
        "ncclAllReduce");
}

}  // namespace

Nccl::Nccl(ProcessGroup& host, Device gpu) : ProcessGroup(host.rank(), host.size()), host_(host), gpu_(gpu.hardware()) {
  if (!gpu.is_cuda()) detail::fail("Nccl", "needs a GPU, and got ", gpu, "; on the CPU use the host's group itself");
  ncclUniqueId id{};
  if (rank() == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  broadcast_bytes_in(host, std::as_writable_bytes(std::span(&id, 1)));
  launch("Nccl", Tensor::zeros({}, {.device = gpu_}), [&](const KernelArgs& /*unused*/) {
    check(ncclCommInitRank(&communicator_, size(), id, rank()), "ncclCommInitRank");
  });
}

// After an error the others may never join what is queued, so it must not be waited for.
Nccl::~Nccl() { std::uncaught_exceptions() > 0 ? ncclCommAbort(communicator_) : ncclCommDestroy(communicator_); }

Tensor Nccl::add_up(const Tensor& x) {
  if (x.device().is_cpu()) return add_up_in(host_, x);
  if (x.device().hardware() != gpu_) detail::fail("Nccl", "the group is on ", gpu_, ", and the tensor on ", x.device());
  return launch("all_reduce", x, [&](const KernelArgs& k) {
    x.dtype() == DType::f64 ? all_reduce<double>(k, ncclDouble, communicator_)
                            : all_reduce<float>(k, ncclFloat, communicator_);
  });
}

}  // namespace kindling::distributed
