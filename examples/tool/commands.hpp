#pragma once

#include <kindling/tensor_files.hpp>
#include <optional>
#include <string>
#include <vector>

/// What follows the command's name on the command line.
struct Arguments {
  std::vector<std::string> paths;
  std::vector<std::string> only;
  kindling::ReadOptions reading;
  std::optional<kindling::DType> floats;
  std::optional<double> rtol;
  std::optional<double> atol;
};

/// The exit codes, which are those of diff and grep.
enum class Status : int { success = 0, different = 1, trouble = 2 };

Status inspect(const Arguments& arguments);
Status convert(const Arguments& arguments);
Status diff(const Arguments& arguments);
