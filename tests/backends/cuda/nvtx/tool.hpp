#pragma once

#include <string>

namespace kindling::test {

/// The NVTX ranges since the last call, each as "(name)".
std::string take_ranges();

}  // namespace kindling::test
