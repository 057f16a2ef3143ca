#include <cstdlib>

#include "cpu/kernel_table.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/threads.hpp"

namespace kindling {
namespace detail::cpu {

extern "C" const KernelTable kindling_baseline_kernels, kindling_avx2_kernels, kindling_avx512_kernels;

namespace {

struct InstructionSet {
  std::string_view name;
  const KernelTable* table;
};

InstructionSet choose() {
  const char* setting = std::getenv("KINDLING_CPU_ISA");
  const std::string_view limit = setting && *setting != '\0' ? setting : "avx512";
  if (limit != "baseline" && limit != "avx2" && limit != "avx512") {
    fail("KINDLING_CPU_ISA", '"', limit, R"(" is not one of "baseline", "avx2" and "avx512")");
  }
#ifdef KINDLING_X86_KERNELS
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl");
  if (avx512 && limit == "avx512") return {"avx512", &kindling_avx512_kernels};
  if (avx2 && limit != "baseline") return {"avx2", &kindling_avx2_kernels};
#endif
  return {"baseline", &kindling_baseline_kernels};
}

const InstructionSet& chosen() {
  static const InstructionSet instruction_set = choose();
  return instruction_set;
}

}  // namespace

const KernelTable& kernels() { return *chosen().table; }

}  // namespace detail::cpu

std::string_view cpu_instruction_set() { return detail::cpu::chosen().name; }

}  // namespace kindling
