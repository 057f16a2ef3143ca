#include "support/backends.hpp"

#include <cstdlib>

#include "kindling/autodiff.hpp"

namespace kindling::test {

Tensor OnDevice::floats(const detail::HostData<Kind::floating>& data, const std::optional<Shape>& shape,
                        DType dtype) const {
  return Tensor(data.upload(shape, on(dtype)));
}

IntTensor OnDevice::ints(const detail::HostData<Kind::integer>& data, const std::optional<Shape>& shape,
                         DType dtype) const {
  return IntTensor(data.upload(shape, on(dtype)));
}

BoolTensor OnDevice::bools(const detail::HostData<Kind::boolean>& data, const std::optional<Shape>& shape) const {
  return BoolTensor(data.upload(shape, on()));
}

void run_on_backend(bool on_cuda, bool tracked, void (*body)(Device)) {
  if (on_cuda && Device::cuda_count() == 0 && std::getenv("KINDLING_REQUIRE_CUDA") == nullptr) {
    GTEST_SKIP() << "no usable GPU";
  }
  const Device hardware = on_cuda ? Device::cuda(0) : Device::cpu();
  manual_seed(0);
  EXPECT_NO_THROW(body(tracked ? autodiff(hardware) : hardware));
  EXPECT_NO_THROW(hardware.synchronize());
}

}  // namespace kindling::test
