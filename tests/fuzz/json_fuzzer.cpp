#include "harness.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  kindling::fuzz::try_reading_tensors({data, size}, ".json");
  return 0;
}
