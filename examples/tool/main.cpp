// The `kindling` tool: looks into tensor files, converts them and compares them.

#include <algorithm>
#include <charconv>
#include <iostream>
#include <span>
#include <stdexcept>

#include "commands.hpp"
#include "elements.hpp"

using namespace kindling;

namespace {

constexpr const char* usage = R"(Usage: kindling inspect FILE
       kindling convert FROM TO [--only NAME]... [--floats DTYPE]
       kindling diff A B [--atol X] [--rtol X]

A file's extension picks its format: .safetensors, .json, .npz or .npy.

inspect   Lists each tensor's name, dtype and shape, the statistics of its finite
          elements, and how many are NaN or infinite. Then lists the metadata.
convert   Writes the tensors and metadata in another format, with the same bits.
  --only NAME      keep only the tensors so named, and no metadata
  --floats DTYPE   cast the float tensors to f16, bf16, f32 or f64
diff      Prints a line for each name, dtype, shape, tensor or note that differs.
          Elements must be identical, except that all NaNs are equal.
  --atol X, --rtol X   let elements pass where |a - b| <= atol + rtol * |b|

For every command:
  --no-verify      read files that do not match their checksums
  --help           show this text

The exit code is 0 for success, 1 if diff found a difference, and 2 for an error.
)";

struct Command {
  std::string_view name;
  std::size_t path_count;
  Status (*run)(const Arguments& arguments);
};

constexpr Command commands[] = {{"inspect", 1, inspect}, {"convert", 2, convert}, {"diff", 2, diff}};

[[noreturn]] void misuse(const std::string& problem) {
  throw std::runtime_error(escape_for_display(problem) + "; see kindling --help");
}

const Command& find_command(const std::string& name) {
  for (const Command& command : commands) {
    if (command.name == name) return command;
  }
  misuse("there is no command '" + name + "'");
}

DType parse_float_dtype(const std::string& text) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    if (text == to_string(dtype)) return dtype;
  }
  misuse("--floats needs f16, bf16, f32 or f64, and got '" + text + "'");
}

double parse_tolerance(const std::string& option, const std::string& text) {
  double number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || !(number >= 0)) {
    misuse(option + " needs a number that is not negative, and got '" + text + "'");
  }
  return number;
}

Arguments parse_arguments(const Command& command, std::span<const std::string> words) {
  const std::string name(command.name);
  Arguments arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string option = word->substr(0, word->find('='));
    const auto value = [&] {
      if (option != *word) return word->substr(option.size() + 1);
      if (++word == words.end()) misuse(option + " needs a value");
      return *word;
    };
    if (!word->starts_with('-')) {
      arguments.paths.push_back(*word);
    } else if (*word == "--no-verify") {
      arguments.reading.verify_checksum = false;
    } else if (name == "convert" && option == "--only") {
      arguments.only.push_back(value());
    } else if (name == "convert" && option == "--floats") {
      arguments.floats = parse_float_dtype(value());
    } else if (name == "diff" && (option == "--atol" || option == "--rtol")) {
      (option == "--atol" ? arguments.atol : arguments.rtol) = parse_tolerance(option, value());
    } else {
      misuse(name + " has no option '" + *word + "'");
    }
  }
  if (arguments.paths.size() != command.path_count) {
    misuse(name + " needs " + counted(command.path_count, "file") + ", and got " +
           std::to_string(arguments.paths.size()));
  }
  return arguments;
}

Status run(const std::vector<std::string>& words) {
  if (words.empty()) {
    std::cerr << usage;
    return Status::trouble;
  }
  if (std::any_of(words.begin(), words.end(), [](const auto& word) { return word == "--help" || word == "-h"; })) {
    std::cout << usage;
    return Status::success;
  }
  const Command& command = find_command(words[0]);
  return command.run(parse_arguments(command, std::span(words).subspan(1)));
}

/// The library's messages speak to programmers: they start with its function's name, and give options in C++.
std::string for_the_shell(std::string message) {
  if (message.starts_with("read_tensors: ") || message.starts_with("write_tensors: "))
    message.erase(0, message.find(' ') + 1);
  if (constexpr std::string_view option = "{.verify_checksum = false}"; message.ends_with(option)) {
    message.replace(message.size() - option.size(), option.size(), "--no-verify");
  }
  return message;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Status status = run({argv + 1, argv + argc});
    if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
    return static_cast<int>(status);
  } catch (const std::exception& error) {
    std::cerr << "kindling: " << for_the_shell(error.what()) << '\n';
    return static_cast<int>(Status::trouble);
  }
}
