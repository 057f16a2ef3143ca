#include "kindling/tensor_dict.hpp"

#include "kindling/detail/dispatch.hpp"
#include "src/files/formats.hpp"

namespace kindling {

using detail::fail;
using detail::printable;

void TensorDict::set(std::string name, const Value& value) {
  if (!value.defined()) fail("TensorDict::set", "the tensor for ", printable(name), " is undefined");
  Value detached(static_cast<const detail::Array&>(value));
  if (const auto found = positions_.find(name); found != positions_.end()) {
    entries_[found->second].second = std::move(detached);
  } else {
    entries_.emplace_back(name, std::move(detached));
    positions_.emplace(std::move(name), entries_.size() - 1);
  }
}

const Value& TensorDict::at(std::string_view name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) fail("TensorDict", "there is no tensor named ", printable(name));
  return entries_[found->second].second;
}

const Value& TensorDict::of_kind(std::string_view name, Kind kind) const {
  const Value& value = at(name);
  const Kind actual = kind_of(value.dtype);
  if (actual != kind) {
    fail("TensorDict::get", printable(name), " holds ", value.dtype, "; use get<", detail::tensor_type_name(actual),
         '>');
  }
  return value;
}

bool TensorDict::erase(std::string_view name) {
  const auto found = positions_.find(name);
  if (found == positions_.end()) return false;
  const std::size_t gap = found->second;
  positions_.erase(found);
  entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(gap));
  for (auto& [other, position] : positions_) {
    if (position > gap) --position;
  }
  return true;
}

std::vector<std::string> TensorDict::names() const {
  std::vector<std::string> names;
  names.reserve(size());
  for (const auto& [name, value] : entries_) names.push_back(name);
  return names;
}

}  // namespace kindling
