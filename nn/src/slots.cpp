#include "src/slots.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "kindling/detail/cell.hpp"
#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/ops.hpp"

namespace kindling::detail {
namespace {

template <class Element>
std::vector<Element> elements_as(const Value& tensor, DType dtype) {
  std::vector<Element> elements(static_cast<std::size_t>(tensor.numel()) * size_of(dtype) / sizeof(Element));
  copy_to_host("load", tensor, elements.data(), static_cast<std::size_t>(tensor.numel()), dtype);
  return elements;
}

bool same_bits(const Value& a, const Value& b) {
  // What one tied cell gave needs no reading, which a recording would refuse.
  if (a.storage == b.storage && static_cast<const Layout&>(a) == b) return true;
  return a.dtype == b.dtype && elements_as<std::byte>(a, a.dtype) == elements_as<std::byte>(b, b.dtype);
}

bool overflows(const Tensor& numbers, DType dtype) {
  // A recording cannot look at numbers.
  if (size_of(dtype) > size_of(numbers.dtype()) || Interceptor::current()) return false;
  const BoolTensor infinite = isinf(numbers.cast(dtype));
  return infinite.any().item() && (infinite & ~isinf(numbers)).any().item();
}

/// Floats round to a narrower dtype, but one that overflowed, or an integer that wrapped, would be another number.
bool survives_cast(const Value& tensor, DType dtype) {
  if (tensor.dtype == dtype) return true;
  if (kind_of(dtype) == Kind::floating) return !overflows(Tensor(tensor), dtype);
  if (kind_of(dtype) != Kind::integer) return true;
  const auto all_fit = [dtype](const auto& numbers) {
    return std::all_of(numbers.begin(), numbers.end(), [dtype](Scalar number) { return number.fits(dtype); });
  };
  return is_unsigned(tensor.dtype) ? all_fit(elements_as<std::uint64_t>(tensor, DType::u64))
                                   : all_fit(elements_as<std::int64_t>(tensor, DType::i64));
}

/// Why a tensor cannot go into a slot, to follow its name; empty if it can.
std::string misfit(const TensorSlot& slot, const Value& tensor, const Wording& wording) {
  const auto contrast = [&](const auto& saved, const auto& wanted) {
    return concat("is ", saved, " in the ", wording.source, " and ", wanted, " in the ", wording.target);
  };
  if (tensor.shape != slot.value.shape) return contrast(tensor.shape, slot.value.shape);
  if (kind_of(tensor.dtype) != kind_of(slot.value.dtype)) return contrast(tensor.dtype, slot.value.dtype);
  if (!survives_cast(tensor, slot.value.dtype)) return concat("has a number that ", slot.value.dtype, " cannot hold");
  return slot.objection ? slot.objection(tensor) : "";
}

/// Which slots the saved tensors go into, and what stands in the way.
struct Match {
  std::vector<const TensorSlot*> filled;  ///< one for each cell
  std::vector<std::string> problems;
  LoadResult leftovers;
};

Match match(const Slots& slots, const TensorDict& saved, const Wording& wording) {
  Match result;
  std::map<const void*, std::string_view> source_of;  // by cell
  std::set<std::string_view> wanted;
  for (const TensorSlot& slot : slots.tensors) {
    wanted.insert(slot.name);
    if (!saved.contains(slot.name)) continue;
    const Value& tensor = saved.at(slot.name);
    const std::string problem = misfit(slot, tensor, wording);
    if (!problem.empty()) result.problems.push_back(concat(slot.name, ' ', problem));
    if (slot.cell == nullptr || source_of.emplace(slot.cell, slot.name).second) {
      result.filled.push_back(&slot);
    } else if (const std::string_view twin = source_of[slot.cell];
               problem.empty() && !same_bits(tensor, saved.at(twin))) {
      result.problems.push_back(
          concat(twin, " and ", slot.name, " are tied in the ", wording.target, " but differ in the ", wording.source));
    }
  }

  // Some writers keep only one name of a tied tensor.
  for (const TensorSlot& slot : slots.tensors) {
    if (!saved.contains(slot.name) && !source_of.contains(slot.cell))
      result.leftovers.missing_keys.push_back(slot.name);
  }
  for (const TextSlot& slot : slots.texts) {
    if (!saved.metadata.contains(slot.name)) result.leftovers.missing_keys.push_back(slot.name);
  }
  for (const auto& [name, tensor] : saved) {
    if (!wanted.contains(name)) result.leftovers.unexpected_keys.push_back(name);
  }
  return result;
}

/// The tensor in the form that a cell holds, which takes a copy if it is a view or borrowed.
Value converted_for(const TensorSlot& slot, const Value& tensor) {
  struct Staging : AnyState {
    explicit Staging(const Value& initial) : AnyState(initial) {}
  };
  const Value moved = to_device(cast(tensor, slot.value.dtype), slot.value.device());
  return Interceptor::current() ? moved : Staging(moved).read();
}

/// Unlike `write`, this needs no memory, so it cannot fail with a load half done.
void adopt(const AnyState& state, const Value& converted) {
  if (Interceptor::current()) return state.write(converted);
  Cell& cell = *state.cell();
  const std::lock_guard lock(cell.mutex);
  cell.value_to_change() = converted;
}

void throw_if_unfit(const Match& found, bool strict, const Wording& wording) {
  std::vector<std::string> problems = found.problems;
  const auto& [missing, unexpected] = found.leftovers;
  if (strict && !missing.empty())
    problems.push_back(concat("missing from the ", wording.source, ": ", listed(missing, printable)));
  if (strict && !unexpected.empty())
    problems.push_back(concat("not in the ", wording.target, ": ", listed(unexpected, printable)));
  if (problems.empty()) return;
  std::string text;
  for (const std::string& problem : problems) text.append(problems.size() == 1 ? " " : "\n  ").append(problem);
  fail(wording.caller, wording.subject, " does not fit the ", wording.target, ':', text);
}

}  // namespace

void Slots::add(const NamedStates& states, const std::string& prefix) {
  for (const auto& [name, state] : states) {
    tensors.push_back({.name = prefix.empty() ? name : concat(prefix, '.', name),
                       .value = state.read(),
                       .store = [cell = state](const Value& value) { adopt(cell, value); },
                       .cell = state.cell().get()});
  }
}

TensorDict Slots::to_dict() const {
  TensorDict dict;
  for (const TensorSlot& slot : tensors) {
    if (dict.contains(slot.name)) fail("state_dict", "two cells are named ", slot.name);
    dict.set(slot.name, slot.value);
  }
  for (const TextSlot& slot : texts) dict.metadata[slot.name] = slot.value;
  return dict;
}

TensorDict renamed(const TensorDict& dict, const std::function<std::string(const std::string&)>& rename,
                   std::string_view caller) {
  if (!rename) return dict;
  TensorDict result;
  result.metadata = dict.metadata;
  for (const auto& [old_name, tensor] : dict) {
    const std::string name = rename(old_name);
    if (result.contains(name))
      fail(caller, "rename gives ", printable(old_name), " the name ", printable(name), ", which is taken");
    if (!name.empty()) result.set(name, tensor);
  }
  return result;
}

LoadResult restore(const Slots& slots, const TensorDict& saved, bool strict, const Wording& wording) {
  const auto refuse_constant = [&](const std::string& name) {
    fail(wording.caller, name, " is a constant or a temporary; pass a variable to load it into");
  };
  for (const TensorSlot& slot : slots.tensors) {
    if (!slot.store) refuse_constant(slot.name);
  }
  for (const TextSlot& slot : slots.texts) {
    if (slot.variable == nullptr) refuse_constant(slot.name);
  }
  Match found = match(slots, saved, wording);
  const auto is_saved = [&](const TextSlot& slot) { return saved.metadata.contains(slot.name); };
  const bool loads_nothing = found.filled.empty() && std::none_of(slots.texts.begin(), slots.texts.end(), is_saved) &&
                             !found.leftovers.missing_keys.empty();
  if (loads_nothing && !strict) found.problems.emplace_back("no name matches, so nothing would be loaded");
  throw_if_unfit(found, strict || loads_nothing, wording);

  // Converting and copying can run out of memory, so they come before the first change.
  std::vector<Value> converted;
  converted.reserve(found.filled.size());
  for (const TensorSlot* slot : found.filled) {
    converted.push_back(converted_for(*slot, saved.at(slot->name)));
  }
  std::vector<std::string> texts;
  for (const TextSlot& slot : slots.texts) texts.push_back(is_saved(slot) ? saved.metadata.at(slot.name) : slot.value);
  for (std::size_t i = 0; i < converted.size(); ++i) found.filled[i]->store(converted[i]);
  for (std::size_t i = 0; i < texts.size(); ++i) slots.texts[i].variable->swap(texts[i]);
  return std::move(found.leftovers);
}

}  // namespace kindling::detail
