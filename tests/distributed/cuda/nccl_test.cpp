#include "kindling/distributed/nccl.hpp"

#include <cstdlib>

#include "distributed/checks.hpp"
#include "kindling/autodiff.hpp"
#include "kindling/distributed/mpi.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

// With `mpirun -n N`, this needs N GPUs.
TEST(Nccl, DoesWhatEveryEngineMust) {
  if (Device::cuda_count() == 0 && std::getenv("KINDLING_REQUIRE_CUDA") == nullptr) GTEST_SKIP() << "no usable GPU";
  distributed::Mpi world;
  const Device gpu = autodiff(Device::cuda(world.local_rank()));
  distributed::Nccl group(world, gpu);
  expect_sums_and_averages(group, gpu);
  expect_sums_and_averages(group, Device::cpu());
  expect_a_loop_by_hand_to_match_one_process(group, gpu);
  expect_fit_to_match_one_process(group, gpu);
}

TEST(Nccl, NeedsAGpu) {
  distributed::Mpi world;
  expect_error([&] { distributed::Nccl(world, Device::cpu()).rank(); }, {"needs a GPU, and got cpu"});
}

}  // namespace
}  // namespace kindling::test
