#include "options.hpp"

#include <charconv>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace kindling::bench {
namespace {

std::string workload_names() {
  std::string names;
  for (const Workload& workload : all_workloads()) names.append(names.empty() ? "" : ", ").append(workload.name);
  return names;
}

Workload parse_workload(const std::string& name) {
  for (const Workload& workload : all_workloads()) {
    if (workload.name == name) return workload;
  }
  throw std::runtime_error("there is no workload '" + name + "'; there are " + workload_names());
}

std::vector<Mode> parse_modes(const std::string& list) {
  std::vector<Mode> modes;
  std::istringstream names(list + ',');
  for (std::string name; std::getline(names, name, ',');) {
    modes.push_back(name == name_of(Mode::eager) ? Mode::eager : Mode::compiled);
    if (name != name_of(modes.back())) throw std::runtime_error("--modes takes eager and compiled, not '" + name + "'");
  }
  return modes;
}

template <class Number>
Number parse_positive(const std::string& option, const std::string& text) {
  Number number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || !std::isfinite(number) || number <= 0) {
    throw std::runtime_error(option + " needs a positive number, and got '" + text + "'");
  }
  return number;
}

}  // namespace

std::vector<Workload> all_workloads() {
  std::vector<Workload> all;
  for (const auto table : {training_workloads(), side_path_workloads()})
    all.insert(all.end(), table.begin(), table.end());
  return all;
}

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& option = *word;
    const auto value = [&] {
      if (++word == words.end()) throw std::runtime_error(option + " needs a value");
      return *word;
    };
    if (option == "--device") {
      options.device = value();
    } else if (option == "--modes") {
      options.modes = parse_modes(value());
    } else if (option == "--threads") {
      options.threads = parse_positive<int>(option, value());
    } else if (option == "--seconds") {
      options.seconds = parse_positive<double>(option, value());
    } else if (option == "--batch-scale") {
      options.scale.batches = parse_positive<double>(option, value());
    } else if (option == "--width-scale") {
      options.scale.widths = parse_positive<double>(option, value());
    } else if (option == "--profile") {
      options.profile = true;
    } else if (option == "--unchecked") {
      options.checks_loss = false;
    } else if (option == "--help" || option == "-h") {
      options.help = true;
    } else if (option.starts_with('-')) {
      throw std::runtime_error("there is no option '" + option + "'; --help lists them");
    } else {
      options.workloads.push_back(parse_workload(option));
    }
  }
  return options;
}

std::string usage() {
  return "Usage: kindling-bench [WORKLOADS] [OPTIONS]\n\nThe workloads are " + workload_names() + R"(.
By default it runs all that suit the device.

  --device NAME     cpu, cuda, cuda:N or best (default: cpu)
  --modes LIST      eager, compiled or both (default: eager,compiled)
  --threads N       CPU threads (default: 2)
  --seconds S       the time to spend on each workload in each mode (default: 2)
  --batch-scale F   multiplies the batch sizes (default: 1)
  --width-scale F   multiplies the layers' widths (default: 1)
  --unchecked       skip the 32 steps that compare the compiled loss with the eager one
  --profile         also print where the time of 20 steps goes
)";
}

}  // namespace kindling::bench
