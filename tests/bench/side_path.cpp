// The workloads on ints and bools, which train nothing.

#include "kindling/ops.hpp"
#include "workloads.hpp"

namespace kindling::bench {
namespace {

constexpr int element_count = 1 << 24;

template <class F, class... Arguments>
Start calling(F f, const Arguments&... arguments) {
  return [f, all = std::vector{std::tuple<Arguments...>(arguments...)}](Mode mode) { return run_of(f, all, mode); };
}

IntTensor words(const Shape& shape, Device device) { return IntTensor::rand(shape, {DType::i32, device}); }

Start xorshift(Device device, Scale scale) {
  const auto f = [](IntTensor x) {
    x = x ^ (x << 13);
    x = x ^ (x >> 17);
    return x ^ (x << 5);
  };
  return calling(f, words({scale.batch(element_count)}, device));
}

Start masks(Device device, Scale scale) {
  const Shape shape{scale.batch(element_count)};
  const TensorOptions on{.device = device};
  return calling([](const Tensor& a, const Tensor& b, const BoolTensor& c) { return (((a > 0) & (b < 0)) | ~c).sum(); },
                 Tensor::randn(shape, on), Tensor::randn(shape, on), BoolTensor::rand(shape, on));
}

Start hamming(Device device, Scale scale) {
  return calling([](const IntTensor& queries, const IntTensor& codes) { return hamming_distance(queries, codes); },
                 words({scale.batch(256), scale.width(8)}, device), words({65536, scale.width(8)}, device));
}

constexpr Workload table[] = {{"xorshift", xorshift}, {"masks", masks}, {"hamming", hamming}};

}  // namespace

std::span<const Workload> side_path_workloads() { return table; }

}  // namespace kindling::bench
