#include <kindling/ops.hpp>
#include <stdexcept>

#include "commands.hpp"

using namespace kindling;

namespace {

TensorDict pick(const TensorDict& dict, const std::vector<std::string>& names, const std::string& path) {
  TensorDict picked;
  for (const std::string& name : names) {
    if (!dict.contains(name)) {
      throw std::runtime_error(escape_for_display(path) + " has no tensor named " + escape_for_display(name));
    }
    picked.set(name, dict.at(name));
  }
  return picked;
}

void cast_floats(TensorDict& dict, DType dtype) {
  for (const std::string& name : dict.names()) {
    if (kind_of(dict.at(name).dtype) != Kind::floating) continue;
    const Tensor converted = dict.get(name).cast(dtype);
    if ((isinf(converted) & isfinite(dict.get(name))).any().item()) {
      throw std::runtime_error(escape_for_display(name) + " holds a number that is too large for " + to_string(dtype));
    }
    dict.set(name, converted);
  }
}

}  // namespace

Status convert(const Arguments& arguments) {
  TensorDict dict = read_tensors(arguments.paths[0], arguments.reading);
  if (!arguments.only.empty()) dict = pick(dict, arguments.only, arguments.paths[0]);
  if (arguments.floats) cast_floats(dict, *arguments.floats);
  write_tensors(arguments.paths[1], dict);
  return Status::success;
}
