#include "kindling/nn/summary.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <typeinfo>

#include "kindling/detail/fail.hpp"
#include "kindling/nn/activations.hpp"
#include "kindling/nn/batch_norm.hpp"
#include "kindling/nn/convolution.hpp"
#include "kindling/nn/pooling.hpp"

namespace kindling::nn {
namespace {

using detail::concat;

/// The layers that users know by another name than their template's.
constexpr std::pair<const std::type_info*, const char*> aliases[] = {{&typeid(ReLU), "ReLU"},
                                                                     {&typeid(Sigmoid), "Sigmoid"},
                                                                     {&typeid(Tanh), "Tanh"},
                                                                     {&typeid(SELU), "SELU"},
                                                                     {&typeid(SiLU), "SiLU"},
                                                                     {&typeid(Mish), "Mish"},
                                                                     {&typeid(Hardswish), "Hardswish"},
                                                                     {&typeid(BatchNorm1d), "BatchNorm1d"},
                                                                     {&typeid(BatchNorm2d), "BatchNorm2d"},
                                                                     {&typeid(Conv1d), "Conv1d"},
                                                                     {&typeid(Conv2d), "Conv2d"},
                                                                     {&typeid(ConvTranspose1d), "ConvTranspose1d"},
                                                                     {&typeid(ConvTranspose2d), "ConvTranspose2d"},
                                                                     {&typeid(MaxPool1d), "MaxPool1d"},
                                                                     {&typeid(MaxPool2d), "MaxPool2d"},
                                                                     {&typeid(AvgPool1d), "AvgPool1d"},
                                                                     {&typeid(AvgPool2d), "AvgPool2d"},
                                                                     {&typeid(AdaptiveMaxPool1d), "AdaptiveMaxPool1d"},
                                                                     {&typeid(AdaptiveMaxPool2d), "AdaptiveMaxPool2d"},
                                                                     {&typeid(AdaptiveAvgPool1d), "AdaptiveAvgPool1d"},
                                                                     {&typeid(AdaptiveAvgPool2d), "AdaptiveAvgPool2d"}};

/// The class's name, without namespaces or template arguments.
std::string type_of(const Module& module) {
  for (const auto& [type, alias] : aliases) {
    if (*type == typeid(module)) return alias;
  }
  const char* mangled = typeid(module).name();
  const std::unique_ptr<char, void (*)(void*)> full(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(full ? full.get() : mangled)) {
    if (letter == '<') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>') --depth;
  }
  return name.substr(name.rfind(':') + 1);
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, 1, ',');
  return digits;
}

std::int64_t parameter_count(const Module& module, bool only_frozen = false) {
  std::int64_t count = 0;
  for (const Parameter& parameter : module.parameters()) {
    if (!only_frozen || parameter.is_frozen()) count += parameter.numel();
  }
  return count;
}

class Table final : public detail::FieldVisitor {
 public:
  explicit Table(const Module& model) { visit(model); }

  std::string text() const {
    std::array<std::size_t, 4> widths{};
    for (const Row& row : rows_) {
      for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string lines;
    for (const Row& row : rows_) {
      const auto gap = [&](int column) { return std::string(widths[column] - row[column].size() + 2, ' '); };
      lines += concat(row[name], gap(name), row[type], gap(type).substr(2), gap(count), row[count],
                      row[shapes].empty() ? "" : "  ", row[shapes], '\n');
    }
    return lines;
  }

 private:
  using Row = std::array<std::string, 4>;
  enum Column : std::uint8_t { name, type, count, shapes };

  void on_module(const Module& module) override {
    rows_.push_back({path().empty() ? "(model)" : path(), type_of(module), with_commas(parameter_count(module)), ""});
  }

  // A cell belongs to the innermost module whose name starts its own.
  void on_state(const AnyState& state) override {
    std::size_t owner = rows_.size() - 1;
    while (owner > 1 && !path().starts_with(rows_[owner][name] + '.')) --owner;
    std::string& list = rows_[owner][shapes];
    list += concat(list.empty() ? "" : ", ", path().substr(owner > 1 ? rows_[owner][name].size() + 1 : 0), ' ',
                   state.shape());
  }

  std::vector<Row> rows_ = {{"Layer", "Type", "Parameters", "Shapes"}};
};

}  // namespace

std::string summary(const Module& model) {
  const std::int64_t all = parameter_count(model);
  const std::int64_t frozen = parameter_count(model, true);
  return concat(Table(model).text(), with_commas(all), " parameters: ", with_commas(all - frozen), " trainable, ",
                with_commas(frozen), " frozen\n");
}

}  // namespace kindling::nn
