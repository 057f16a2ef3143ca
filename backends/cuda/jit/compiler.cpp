#include "cuda/jit/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "cuda/jit/headers.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail::cuda {
namespace {

void check_nvrtc(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail("compile", "NVRTC failed: ", nvrtcGetErrorString(result));
}

/// The newest architecture that NVRTC knows and that is no newer than this.
int known_architecture(int capability) {
  int count = 0;
  check_nvrtc(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check_nvrtc(nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [=](int architecture) { return architecture > capability; });
  if (known.empty())
    fail("compile", "NVRTC makes no code for compute capability ", capability / 10, '.', capability % 10);
  return std::ranges::max(known);
}

class Compilation {
 public:
  explicit Compilation(const std::string& source) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : embedded_headers()) {
      names.push_back(name);
      texts.push_back(text);
    }
    check_nvrtc(nvrtcCreateProgram(&program_, source.c_str(), "fused.cu", static_cast<int>(names.size()), texts.data(),
                                   names.data()));
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { nvrtcDestroyProgram(&program_); }

  std::string run(std::span<const char* const> options, bool to_machine_code) {
    if (nvrtcCompileProgram(program_, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS)
      fail("compile",
           "NVRTC cannot compile the fused kernels: ", fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
    return to_machine_code ? fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN) : fetch(nvrtcGetPTXSize, nvrtcGetPTX);
  }

 private:
  std::string fetch(decltype(nvrtcGetPTXSize) get_size, decltype(nvrtcGetPTX) get) const {
    std::size_t size = 0;
    check_nvrtc(get_size(program_, &size));
    std::string bytes(size, '\0');
    check_nvrtc(get(program_, bytes.data()));
    return bytes;
  }

  nvrtcProgram program_ = nullptr;
};

}  // namespace

std::string compile_kernels(const std::string& source, int capability, const KernelCache& cache) {
  const int architecture = known_architecture(capability);
  const bool to_machine_code = architecture == capability;
  const std::string target = concat(to_machine_code ? "-arch=sm_" : "-arch=compute_", architecture);
  // Each op rounds its result, as it does eagerly. Only what is embedded is included, whatever lies in the directory.
  const char* const options[] = {target.c_str(), "-std=c++20", "--fmad=false", "--no-source-include"};

  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtcVersion(&major, &minor));
  std::string key = concat("NVRTC ", major, '.', minor);
  for (const char* option : options) key += concat(' ', option);
  for (const Header& header : embedded_headers()) key += concat('\n', header.text);
  key += source;

  if (std::optional<std::string> code = cache.find(key)) return std::move(*code);
  std::string code = Compilation(source).run(options, to_machine_code);
  cache.store(key, code);
  return code;
}

std::vector<std::string> compile_all(std::span<const std::string> sources, int capability, const KernelCache& cache) {
  std::vector<std::string> codes(sources.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < sources.size(); i = next++)
      codes[i] = compile_kernels(sources[i], capability, cache);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(sources.size(), std::thread::hardware_concurrency()))
    helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return codes;
}

}  // namespace kindling::detail::cuda
