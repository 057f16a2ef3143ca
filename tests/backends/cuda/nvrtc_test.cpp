// Fused kernels are to be compiled at run time from the same scalar functions as the eager ones. This needs no GPU.

#include <gtest/gtest.h>
#include <nvrtc.h>

#include <string>

#include "src/elementwise_ops.hpp"

namespace kindling::detail {
namespace {

/// A line for each op that takes this kind, calling it on `in`.
std::string calls_for(Kind kind) {
  std::string calls;
  for (int id = 0; id < listed_op_count; ++id) {
    const OpInfo& op = info(static_cast<OpId>(id));
    if (!accepts(op.accepted, kind)) continue;
    calls += "*out++ = scalar::cast<BFloat16>(scalar::" + std::string(op.name) + "(in[0]";
    for (int i = 1; i < op.arity; ++i) calls += ", in[" + std::to_string(i) + "]";
    calls += "));\n";
  }
  return calls;
}

TEST(Nvrtc, CompilesEveryScalarFunction) {
  std::string source = "#include \"src/scalar_functions.hpp\"\nusing namespace kindling;\n";
  for (const auto& [type, kind] : {std::pair("float", Kind::floating),
                                   {"double", Kind::floating},
                                   {"signed char", Kind::integer},
                                   {"unsigned long long", Kind::integer},
                                   {"bool", Kind::boolean}}) {
    source += std::string("__global__ void all(BFloat16* out, const ") + type + "* in) {\n" + calls_for(kind) + "}\n";
  }
  nvrtcProgram program = nullptr;
  ASSERT_EQ(nvrtcCreateProgram(&program, source.c_str(), "all.cu", 0, nullptr, nullptr), NVRTC_SUCCESS);
  const char* options[] = {"-std=c++20", "-arch=compute_75", "-Ibackends", "-Itensor/include"};
  const nvrtcResult result = nvrtcCompileProgram(program, std::size(options), options);
  std::size_t size = 0;
  EXPECT_EQ(nvrtcGetProgramLogSize(program, &size), NVRTC_SUCCESS);
  std::string log(size, '\0');
  EXPECT_EQ(nvrtcGetProgramLog(program, log.data()), NVRTC_SUCCESS);
  EXPECT_EQ(result, NVRTC_SUCCESS) << log;
  EXPECT_EQ(nvrtcDestroyProgram(&program), NVRTC_SUCCESS);
}

}  // namespace
}  // namespace kindling::detail
