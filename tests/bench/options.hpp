#pragma once

#include <string>
#include <vector>

#include "workloads.hpp"

namespace kindling::bench {

struct Options {
  std::vector<Workload> workloads;  ///< by default, all that suit the device
  std::string device = "cpu";
  std::vector<Mode> modes = {Mode::eager, Mode::compiled};
  int threads = 2;
  double seconds = 2;
  Scale scale;
  bool profile = false;
  bool checks_loss = true;
  bool help = false;
};

std::vector<Workload> all_workloads();

/// Throws if the command line makes no sense.
Options parse_options(const std::vector<std::string>& words);
std::string usage();

}  // namespace kindling::bench
