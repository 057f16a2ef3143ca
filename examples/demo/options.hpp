#pragma once

#include <charconv>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

inline constexpr const char* fashion_mnist = "/usr/share/datasets/fashion-mnist";

inline constexpr const char* usage = R"(Usage: demo [OPTIONS]

  --device NAME      cpu, cuda, cuda:N or best (default: best)
  --data DIR         Fashion-MNIST's four IDX files, gzipped or not (default: Debian's, or else generated images)
  --generated        train on generated images
  --epochs N         passes over the training images (default: 15)
  --output DIR       where the checkpoints and the folder demo_run go (default: the working folder)
  --resume           go on with the run in demo_run, such as one that Ctrl-C stopped, instead of replacing it
  --min-accuracy P   fail under P percent
)";

struct Options {
  std::string device = "best";
  std::optional<std::filesystem::path> data;
  bool generated = false;
  int epochs = 15;
  std::filesystem::path output = ".";
  bool resume = false;
  double min_accuracy = 0;
  bool help = false;
};

template <class Number>
Number parse_positive(const std::string& option, const std::string& text) {
  Number number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || !(number > 0)) {
    throw std::runtime_error(option + " needs a positive number, and got '" + text + "'");
  }
  return number;
}

inline Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& option = *word;
    const auto value = [&] {
      if (++word == words.end()) throw std::runtime_error(option + " needs a value");
      return *word;
    };
    if (option == "--device") {
      options.device = value();
    } else if (option == "--data") {
      options.data = value();
    } else if (option == "--generated") {
      options.generated = true;
    } else if (option == "--epochs") {
      options.epochs = parse_positive<int>(option, value());
    } else if (option == "--output") {
      options.output = value();
    } else if (option == "--resume") {
      options.resume = true;
    } else if (option == "--min-accuracy") {
      options.min_accuracy = parse_positive<double>(option, value());
    } else if (option == "--help" || option == "-h") {
      options.help = true;
    } else {
      throw std::runtime_error("there is no option '" + option + "'; --help lists them");
    }
  }
  return options;
}
