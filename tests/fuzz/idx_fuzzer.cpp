#include "harness.hpp"
#include "kindling/data/idx.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kindling;
  for (const Kind kind : {Kind::integer, Kind::floating}) {
    fuzz::try_reading({data, size}, ".idx",
                      [kind](const std::string& path) { fuzz::check_tensor(detail::read_idx(path, kind)); });
  }
  return 0;
}
