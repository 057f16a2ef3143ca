// Takes the place of `cuda/` in a build without it.

#include "kindling/detail/fail.hpp"
#include "kindling/device.hpp"

namespace kindling {

int Device::cuda_count() { return 0; }

Device Device::cuda(int index) {
  detail::fail("Device::cuda", "cannot use cuda:", index, ": Kindling was built without CUDA; build it with ",
               "-DKINDLING_CUDA=ON, or use Device::best()");
}

}  // namespace kindling
