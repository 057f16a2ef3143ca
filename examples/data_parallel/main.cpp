// Trains one model in several processes: on a GPU each if every machine has enough, and else on the CPU.
//
//     mpirun -n 2 data_parallel [FOLDER]

#include <cstdio>
#include <exception>
#include <kindling/distributed/mpi.hpp>
#include <kindling/distributed/nccl.hpp>
#include <kindling/kindling.hpp>
#include <tuple>

using namespace kindling;

namespace {

/// Learns which of eight numbers is the largest. Returns whether it got 90% of them right.
bool learn(distributed::ProcessGroup& group, Device hardware, const char* folder) {
  manual_seed(1);  // Every process holds all the data, and trains on its slice of each batch.
  const Tensor x = Tensor::randn({8192, 8});
  const Device device = autodiff(hardware);
  data::Loader loader(std::tuple{x, x.argmax(1)},
                      {.batch_size = 256, .shuffle = true, .device = device, .shard = group.shard()});

  nn::Sequential model{nn::Linear{8, 64}, nn::ReLU{}, nn::Linear{64, 8}};
  model.to(device);
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  train::Accuracy accuracy;
  const auto loss = [&](const Tensor& numbers, const IntTensor& largest) {
    const Tensor scores = model(numbers);
    Tensor value = nn::cross_entropy(scores, largest);
    accuracy.update(scores, largest);
    return value;
  };
  const train::FitResult result = train::fit(model, optimizer, loader, loss,
                                             {.epochs = 5, .metrics = {accuracy}, .folder = folder, .group = &group});
  return result.history.at("accuracy").values.back() >= 0.9;
}

}  // namespace

int main(int argc, char** argv) try {
  const char* folder = argc > 1 ? argv[1] : "";
  distributed::Mpi world;
#ifdef HAS_NCCL
  const bool lacks_gpu = world.local_rank() >= Device::cuda_count();
  if (world.sum(Tensor::full({}, lacks_gpu ? 1 : 0)).item() == 0) {
    const Device gpu = Device::cuda(world.local_rank());
    distributed::Nccl gpus(world, gpu);
    return learn(gpus, gpu, folder) ? 0 : 1;
  }
#endif
  return learn(world, Device::cpu(), folder) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "data_parallel: %s\n", error.what());
  return 1;  // mpirun now ends the other processes
}
