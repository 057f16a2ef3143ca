// A tool that NVTX loads, as it would Nsight's, and tells of each range.

#include "tool.hpp"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <utility>

namespace kindling::test {
namespace {

std::string& ranges() {
  static std::string all;
  return all;
}

int push(const char* name) {
  ranges() += std::string("(") + name;
  return 0;
}

int pop() {
  ranges() += ')';
  return 0;
}

}  // namespace

std::string take_ranges() { return std::exchange(ranges(), {}); }

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's spelling
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

}  // namespace kindling::test
