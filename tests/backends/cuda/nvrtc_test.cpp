// Generated kernels through NVRTC, which needs no GPU. tests/capture checks what they compute.

#include <gmock/gmock.h>

#include <string>

#include "capture/passes.hpp"
#include "capture/recorder.hpp"
#include "cuda/jit/compiler.hpp"
#include "cuda/jit/program.hpp"
#include "kindling/autodiff.hpp"
#include "kindling/detail/hardware.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/optim/schedules.hpp"
#include "src/elementwise_ops.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::detail::cuda {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const KernelCache no_cache({});
constexpr const char* machine_code = "\177ELF";

/// The program for what `f` does to a matrix of floats.
Program program_of(const Shape& shape, const std::function<std::vector<Tensor>(const Tensor&)>& f) {
  Packed arguments;
  arguments.values.push_back(Tensor::zeros({}).expand(shape).raw());
  const auto packed = [&](const Packed& placeholders) {
    Packed results;
    for (const Tensor& y : f(Tensor(placeholders.values[0]))) results.values.push_back(y.raw());
    return results;
  };
  const auto allocate = [](std::size_t bytes) { return Device::cpu().backend().hardware().allocate(bytes); };
  Graph graph = fuse(remove_dead_work(scale_in_adam(record(packed, arguments))), true);
  graph = write_cells_in_place(fuse_updates(fuse_products(std::move(graph))));
  return {fuse_optimizer(assign_in_fusions(std::move(graph))).instructions, 132, allocate};
}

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
  EXPECT_THAT(compile_kernels(source, 75, no_cache), StartsWith(machine_code));
}

TEST(Nvrtc, CompilesEveryKindOfStepForOldAndNewGpus) {
  const Program program = program_of({300, 67}, [](const Tensor& x) {
    const Tensor y = nn::linear(x, x.narrow(0, 0, 64), x[0].narrow(0, 0, 64));
    const Tensor narrow = where(x > x.mean(1, true), x.flip(0), 0.5).cast(DType::bf16) * 3;
    const IntTensor bytes = x.to_int(DType::i8) << 2;
    return std::vector{y * rsqrt(y.sum(1, true)), y.sum(0), narrow, narrow.cast(DType::f16).sum(0),
                       bytes.sum().to_float()};
  });
  for (const int capability : {75, 90})
    EXPECT_THAT(compile_kernels(Program::source_of(program.kernels), capability, no_cache), StartsWith(machine_code));
  EXPECT_THAT(compile_kernels(Program::source_of(program.kernels), 95, no_cache), HasSubstr(".target sm_90"));
}

TEST(Nvrtc, CompilesAnUpdateAfterAProduct) {
  const Parameter w = Tensor::zeros({67, 67}, {.device = autodiff(Device::cpu())});
  optim::AdamW adam({w});
  const Program program = program_of({3, 67}, [&](const Tensor& x) {
    adam.step(w.sum().backward().map([&](const Tensor& /*gradient*/) { return matmul(x.transpose(), x); }));
    return std::vector{x};
  });
  const std::string source = Program::source_of(program.kernels);
  EXPECT_THAT(source, HasSubstr("_matmul_adam("));
  EXPECT_THAT(compile_kernels(source, 90, no_cache), StartsWith(machine_code));
}

TEST(Nvrtc, CompilesAWholeOptimizerAsOneKernel) {
  const Parameter w = Tensor::zeros({67}, {.device = autodiff(Device::cpu())});
  const Parameter b = Tensor::zeros({67}, {.device = autodiff(Device::cpu())});
  optim::AdamW adam({optim::Group{.params = {w}}, optim::Group{.params = {b}, .weight_decay = 0}},
                    {.lr = optim::cosine_annealing_lr(0.1, 10)});
  const Gradients some = (w + b).sum().backward();
  const Program program = program_of({67}, [&](const Tensor& x) {
    const auto [gradients, norm] = optim::clip_grad_norm(some.map([&](const Tensor&) { return x; }), 1);
    adam.step(gradients);
    return std::vector{norm};
  });
  EXPECT_THAT(name_of(program.steps.back().instruction),
              testing::MatchesRegex(R"(sum_of_squares\+fused.sqrt .* cos .* add.\+adam\+adam)"));
  for (const int capability : {75, 90})
    EXPECT_THAT(compile_kernels(Program::source_of(program.kernels), capability, no_cache), StartsWith(machine_code));
}

TEST(Nvrtc, MovesSixteenBytesAtOnceEvenPastFourBillionElements) {
  const Program program = program_of({1 << 17, 1 << 16}, [](const Tensor& x) { return std::vector{x * x[0] + 1}; });
  const std::string ptx = compile_kernels(Program::source_of(program.kernels), 95, no_cache);
  EXPECT_THAT(ptx, testing::AllOf(HasSubstr("ld.global.ca.v4"), HasSubstr("st.global.wb.v4")));
  EXPECT_THAT(ptx, testing::Not(testing::ContainsRegex("(ld|st).global.[fub]32")));
}

TEST(Nvrtc, GivesEqualLayersOneKernel) {
  const Program program =
      program_of({8, 8}, [](const Tensor& x) { return std::vector{tanh(matmul(tanh(matmul(x, x)), x))}; });
  EXPECT_EQ(program.steps.size(), 2);
  EXPECT_EQ(program.kernels.size(), 1);
}

TEST(Nvrtc, CachesByTheSourceAndTheArchitecture) {
  const test::Scratch folder;
  const KernelCache cache(folder.path(""));
  const std::string source = "__global__ void first() {}";
  const std::string code = compile_kernels(source, 90, cache);
  const std::string entry = folder.path(folder.names().at(0));
  const auto long_ago = std::filesystem::last_write_time(entry) - std::chrono::hours(1);
  std::filesystem::last_write_time(entry, long_ago);
  EXPECT_EQ(compile_kernels(source, 90, cache), code);
  EXPECT_TRUE(std::filesystem::last_write_time(entry) < long_ago + std::chrono::minutes(1)) << "it was compiled again";

  EXPECT_NE(compile_kernels(source, 80, cache), code);
  EXPECT_NE(compile_kernels("__global__ void second() {}", 90, cache), code);
  test::expect_error([&] { compile_kernels("nonsense", 90, cache); }, {"compile", "NVRTC", "nonsense"});
  EXPECT_EQ(folder.names().size(), 3);
}

}  // namespace
}  // namespace kindling::detail::cuda
