// The Kindling half of logs_test.py: `kindling-interop-logs FOLDER FIRST_STEP NAME...`.
// For three steps it logs a number under each name: the name's position times a quarter of the step.

#include <iostream>
#include <string>

#include "kindling/train/history.hpp"
#include "kindling/train/tensorboard.hpp"

int main(int argc, char** argv) try {
  using namespace kindling::train;
  if (argc < 4) throw std::runtime_error("usage: kindling-interop-logs FOLDER FIRST_STEP NAME...");
  const std::string folder = argv[1];
  const std::int64_t first = std::stoll(argv[2]);
  TensorBoardLog events(folder);
  History history;
  for (std::int64_t step = first; step < first + 3; ++step) {
    Readings readings;
    for (int i = 3; i < argc; ++i) readings.push_back({argv[i], (i - 3) * static_cast<double>(step) / 4});
    events.add(step, readings);
    history.add(step, readings);
  }
  history.save_csv(folder + "/history.csv");
  history.save_svg(folder + "/curves.svg");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
