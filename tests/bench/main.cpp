// kindling-bench times the workloads' steps, and prints a line of JSON for each workload in each mode.

#include <exception>
#include <iostream>

#include "kindling/modes.hpp"
#include "kindling/threads.hpp"
#include "measure.hpp"
#include "options.hpp"

namespace kindling::bench {
namespace {

void report(const Subject& subject, const Options& options) {
  // The timing goes first, so that in a process with one subject nothing has warmed up its first step.
  const Timing timing = time_steps(subject, options.seconds);
  const std::size_t kernels = count_kernels(subject);
  const std::int64_t multiply_adds = count_multiply_adds(subject);
  const double loss = options.checks_loss ? checked_loss(subject) : 0;
  std::cout << R"({"workload": ")" << subject.workload.name << R"(", "system": "kindling", "mode": ")"
            << name_of(subject.mode) << R"(", "device": ")" << (subject.hardware.is_cpu() ? "cpu" : "cuda")
            << R"(", "threads": )" << options.threads << R"(, "step_us": )" << timing.step_us << R"(, "min_us": )"
            << timing.min_us << R"(, "first_step_s": )" << timing.first_step_s << R"(, "kernels": )" << kernels
            << R"(, "peak_bytes": )" << timing.peak_bytes << R"(, "allocations": )" << timing.allocations
            << R"(, "multiply_adds": )" << multiply_adds;
  if (options.checks_loss) std::cout << R"(, "loss": )" << loss;
  std::cout << '}' << std::endl;
  if (options.profile) std::cout << profile(subject) << std::flush;
}

void run(const Options& options) {
  const Device device = Device::parse(options.device);
  set_num_threads(options.threads);
  allow_tf32(device.is_cuda());
  for (const Workload& workload : options.workloads.empty() ? all_workloads() : options.workloads) {
    if (options.workloads.empty() && workload.needs_gpu && device.is_cpu()) continue;
    for (const Mode mode : options.modes) report({workload, options.scale, mode, device}, options);
  }
}

}  // namespace
}  // namespace kindling::bench

int main(int argc, char** argv) {
  using namespace kindling::bench;
  try {
    const Options options = parse_options({argv + 1, argv + argc});
    if (options.help) {
      std::cout << usage();
    } else {
      run(options);
    }
  } catch (const std::exception& error) {
    std::cerr << "kindling-bench: " << error.what() << '\n';
    return 1;
  }
}
