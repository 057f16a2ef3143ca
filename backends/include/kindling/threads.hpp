#pragma once

#include <string_view>

namespace kindling {

/// Sets how many threads, the caller among them, share a CPU op. Process-wide; 1 starts no thread. The default is the
/// number of cores that the process may use. Results do not depend on it.
void set_num_threads(int count);
int get_num_threads();

/// The instruction set whose CPU kernels are in use: "baseline", "avx2" or "avx512". It is the best that the processor
/// has, or at most the one that the environment variable `KINDLING_CPU_ISA` names.
std::string_view cpu_instruction_set();

}  // namespace kindling
