// Kindling's half of files.py: `kindling-bench-files save|load|map PATH TENSORS ELEMENTS` times one save or load of
// that many f32 tensors of that many elements, and prints the seconds and how far the resident memory rose, in bytes.

#include <sys/mman.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "kindling/tensor_files.hpp"

namespace kindling::bench {
namespace {

std::int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return 1024 * std::stoll(line.substr(6));
  }
  throw std::runtime_error("this system does not report its peak memory");
}

/// A virtual machine may hand its free pages back to its host, and the next to touch them then waits for that host.
void touch_free_memory() {
  constexpr std::size_t bytes = 1 << 30;
  void* memory = mmap(nullptr, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory != MAP_FAILED) munmap(memory, bytes);
}

void measure(const auto& action) {
  touch_free_memory();
  std::ofstream("/proc/self/clear_refs") << "5";  // the peak starts again from here
  const std::int64_t before = peak_resident_bytes();
  const auto start = std::chrono::steady_clock::now();
  action();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << seconds.count() << ' ' << peak_resident_bytes() - before << '\n';
}

void run(const std::string& operation, const std::string& path, std::size_t tensors, std::int64_t elements) {
  TensorDict dict;
  if (operation == "save") {
    while (dict.size() < tensors) dict.set("w" + std::to_string(dict.size()), Tensor::randn({elements}));
    measure([&] { write_tensors(path, dict); });
  } else {
    measure([&] { dict = read_tensors(path, {.mapped = operation == "map"}); });
    if (dict.size() != tensors || dict.get("w0").numel() != elements) throw std::runtime_error("that is another file");
  }
}

}  // namespace
}  // namespace kindling::bench

int main(int argc, char** argv) {
  try {
    if (argc != 5) throw std::runtime_error("usage: kindling-bench-files save|load|map PATH TENSORS ELEMENTS");
    kindling::bench::run(argv[1], argv[2], std::stoul(argv[3]), std::stoll(argv[4]));
  } catch (const std::exception& error) {
    std::cerr << "kindling-bench-files: " << error.what() << '\n';
    return 1;
  }
}
