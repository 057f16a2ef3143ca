// Kindling's half of the parity check, which check.py runs. It lists its cases, or runs one on the files in a folder.

#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/tensor_files.hpp"
#include "trial.hpp"

using namespace kindling;

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--list") {
    for (const auto& [name, run] : parity::cases()) std::cout << name << '\n';
    return 0;
  }
  if (arguments.size() != 3 || !parity::cases().contains(arguments[0])) {
    std::cerr << "usage: kindling-parity --list | CASE DEVICE FOLDER\n";
    return 2;
  }
  const parity::Case run = parity::cases().find(arguments[0])->second;
  const Device device = autodiff(Device::parse(arguments[1]));
  const std::filesystem::path folder = arguments[2];
  const TensorDict given = read_tensors(folder / "given.safetensors");
  write_tensors(folder / "eager.safetensors", run({given, device, false}));
  write_tensors(folder / "compiled.safetensors", run({given, device, true}));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
