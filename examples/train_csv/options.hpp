#pragma once

#include <charconv>
#include <cstdint>
#include <kindling/data/csv.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

inline constexpr const char* usage =
    R"(Usage: train_csv FILE --target COLUMN [OPTIONS]   train, and test on a quarter of the rows
       train_csv FILE --predict CHECKPOINT        print a prediction for each row

  --output CHECKPOINT   where to save the model, as .safetensors or .json
  --ignore COLUMN       leave a column out of the inputs; may be repeated
  --steps N             batches to train on (default: 2000)
  --seed N              of the split, the weights and the order (default: 1)
  --min-score P         fail if the accuracy, or for a number R squared, is under P percent
  --device NAME         cpu, cuda, cuda:N or best (default: best)

For a file that could be read in two ways, these set the CsvOptions that the error names:
  --text COLUMN, --missing TEXT, --skip-lines N (each may be repeated), --first-line N, --last-line N,
  --header true|false, --separator C, --decimal C, --encoding NAME, --unknown-as-missing
)";

struct Options {
  std::string file;
  std::string target;
  std::string predict;
  std::string output;
  std::vector<std::string> ignore;
  int steps = 2000;
  std::uint64_t seed = 1;
  std::optional<double> min_score;
  std::string device = "best";
  kindling::data::CsvOptions csv;
  bool help = false;
};

/// The words of a command line, taken one at a time.
class Words {
 public:
  Words(int argc, char** argv) : next_(argv + 1), end_(argv + argc) {}

  bool empty() const { return next_ == end_; }
  std::string text() {
    if (empty()) throw std::runtime_error(std::string(next_[-1]) + " needs a value");
    return *next_++;
  }
  char character() {
    const std::string word = text();
    if (word.size() != 1) refuse("one character");
    return word[0];
  }
  bool boolean() {
    const std::string word = text();
    if (word != "true" && word != "false") refuse("true or false");
    return word == "true";
  }
  template <class Number>
  Number number() {
    const std::string word = text();
    Number value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || *end != '\0' || word[0] == '-') refuse("a number that is not negative");
    return value;
  }

 private:
  [[noreturn]] void refuse(const std::string& wanted) const {
    throw std::runtime_error(std::string(next_[-2]) + " needs " + wanted + ", and got '" + next_[-1] + "'");
  }

  char** next_;
  char** end_;
};

inline Options parse_options(Words words) {
  Options options;
  while (!words.empty()) {
    const std::string word = words.text();
    // clang-format off
    if (word == "--target") options.target = words.text();
    else if (word == "--predict") options.predict = words.text();
    else if (word == "--output") options.output = words.text();
    else if (word == "--ignore") options.ignore.push_back(words.text());
    else if (word == "--steps") options.steps = words.number<int>();
    else if (word == "--seed") options.seed = words.number<std::uint64_t>();
    else if (word == "--min-score") options.min_score = words.number<double>();
    else if (word == "--device") options.device = words.text();
    else if (word == "--text") options.csv.text.push_back(words.text());
    else if (word == "--missing") options.csv.missing.push_back(words.text());
    else if (word == "--skip-lines") options.csv.skip_lines.push_back(words.number<std::int64_t>());
    else if (word == "--first-line") options.csv.first_line = words.number<std::int64_t>();
    else if (word == "--last-line") options.csv.last_line = words.number<std::int64_t>();
    else if (word == "--header") options.csv.header = words.boolean();
    else if (word == "--separator") options.csv.separator = words.character();
    else if (word == "--decimal") options.csv.decimal = words.character();
    else if (word == "--encoding") options.csv.encoding = words.text();
    else if (word == "--unknown-as-missing") options.csv.unknown_as_missing = true;
    else if (word == "--help" || word == "-h") options.help = true;
    else if (options.file.empty() && !word.starts_with("-")) options.file = word;
    else throw std::runtime_error("there is no option '" + word + "'; --help lists them");
    // clang-format on
  }
  if (options.steps == 0) throw std::runtime_error("--steps must be at least 1");
  return options;
}
