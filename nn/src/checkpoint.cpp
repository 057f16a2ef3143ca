#include "kindling/checkpoint.hpp"

#include <algorithm>
#include <map>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/tensor_files.hpp"
#include "src/slots.hpp"

namespace kindling {
namespace {

using detail::fail;
using detail::printable;
using detail::Slots;

/// In a whole run's metadata: the names of the parts that are modules, separated by commas.
constexpr const char* modules_key = "kindling.modules";

/// Whether `name` is `part`, or starts with it and a dot.
bool is_within(std::string_view name, std::string_view part) {
  return name.starts_with(part) && (name.size() == part.size() || name[part.size()] == '.');
}

Slots slots_of(const nn::Module& model) {
  Slots slots;
  slots.add(model.named_states());
  return slots;
}

/// For each parameter, what follows `prefix` in the first name that the slots have for it there; or nothing.
std::vector<std::string> names_under(const std::string& prefix, const std::vector<Parameter>& parameters,
                                     const Slots& slots) {
  std::map<const void*, std::string> by_cell;
  for (const detail::TensorSlot& slot : slots.tensors) {
    if (slot.name.starts_with(prefix)) by_cell.emplace(slot.cell, slot.name.substr(prefix.size()));
  }
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.push_back(by_cell[parameter.cell().get()]);
  return names;
}

/// What the other parts call the parameters. If one module has them all, its own name is left out.
std::vector<std::string> names_in_run(const std::vector<Parameter>& parameters, const Slots& slots) {
  const auto unknown = [](const auto& names) { return std::count(names.begin(), names.end(), ""); };
  std::vector<std::string> full = names_under("", parameters, slots);
  for (const auto& [name, module] : slots.modules) {
    std::vector<std::string> names = names_under(name + '.', parameters, slots);
    if (unknown(names) == unknown(full)) return names;
  }
  return full;
}

/// Out of a whole run, the part named "model", or else the only module. Any other file is all model.
TensorDict model_in(TensorDict saved, const std::string& path) {
  const auto found = saved.metadata.find(modules_key);
  if (found == saved.metadata.end()) return saved;
  const std::string& modules = found->second;
  const std::string part = detail::concat(',', modules, ',').find(",model,") == std::string::npos ? modules : "model";
  if (part.empty()) fail("load", printable(path), " holds parts of a run, and none of them is a module");
  if (const std::size_t comma = part.find(','); comma != std::string::npos) {
    fail("load", printable(path), " holds the modules ", printable(modules), "; choose one, as in load(path, {{\"",
         printable(part.substr(0, comma)), "\", model}})");
  }
  const std::string prefix = part + '.';
  const auto strip = [&](const std::string& name) {
    return name.starts_with(prefix) ? name.substr(prefix.size()) : "";
  };
  return detail::renamed(saved, strip, "load");
}

}  // namespace

Slots detail::slots_of(const Checkpoint& parts, std::string_view caller) {
  Slots slots;
  for (const CheckpointPart& part : parts) {
    const std::string& name = part.name();
    if (name.empty() || name.find(',') != std::string::npos || is_within(name, "kindling")) {
      fail(caller, "a part cannot be named \"", printable(name),
           "\": a name is not empty, has no comma, and is not kindling");
    }
    for (const CheckpointPart& other : parts) {
      if (&other != &part && is_within(other.name(), name)) {
        fail(caller, "the names of the parts ", printable(name), " and ", printable(other.name()), " clash");
      }
    }
    part.add_to(slots);
  }
  for (const auto& [name, optimizer] : std::exchange(slots.optimizers, {})) {
    slots.add(optimizer->named_states_as(names_in_run(optimizer->parameters(), slots)), name);
  }
  return slots;
}

TensorDict nn::Module::state_dict() const { return slots_of(*this).to_dict(); }

LoadResult nn::Module::load_state_dict(const TensorDict& dict, const LoadOptions& options) {
  return restore(slots_of(*this), detail::renamed(dict, options.rename, "load_state_dict"), options.strict,
                 {"load_state_dict", "the dict", "dict", "model"});
}

void save(const std::string& path, const nn::Module& model) { detail::write_tensors("save", path, model.state_dict()); }

void save(const std::string& path, const Checkpoint& parts) {
  const Slots slots = detail::slots_of(parts, "save");
  TensorDict dict = slots.to_dict();
  std::string& modules = dict.metadata[modules_key];
  for (const auto& [name, module] : slots.modules) modules.append(modules.empty() ? "" : ",").append(name);
  detail::write_tensors("save", path, dict);
}

LoadResult load(const std::string& path, nn::Module& model, const LoadOptions& options) {
  const TensorDict saved = model_in(detail::read_tensors("load", path, {options.verify_checksum}), path);
  return restore(slots_of(model), detail::renamed(saved, options.rename, "load"), options.strict,
                 {"load", printable(path), "file", "model"});
}

LoadResult load(const std::string& path, const Checkpoint& parts, const LoadOptions& options) {
  const Slots slots = detail::slots_of(parts, "load");
  const TensorDict saved = detail::read_tensors("load", path, {options.verify_checksum});
  // In a file that is not made of parts, a name outside them is as unexpected as any other.
  const bool has_parts = saved.metadata.contains(modules_key);
  const auto select = [&](const std::string& saved_name) {
    const std::string name = options.rename ? options.rename(saved_name) : saved_name;
    const auto owns = [&](const CheckpointPart& part) { return is_within(name, part.name()); };
    return !has_parts || std::any_of(parts.begin(), parts.end(), owns) ? name : "";
  };
  return restore(slots, detail::renamed(saved, select, "load"), options.strict,
                 {"load", printable(path), "file", "run"});
}

}  // namespace kindling
