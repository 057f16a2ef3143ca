#pragma once

// Whatever is saved or loaded is first flattened into slots, so that one routine checks and restores all of it.

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kindling/checkpoint.hpp"
#include "kindling/load_options.hpp"
#include "kindling/state.hpp"
#include "kindling/tensor_dict.hpp"

namespace kindling::detail {

/// The place of one saved tensor.
struct TensorSlot {
  std::string name;
  /// What is there now. A loaded tensor must have its shape and kind, and takes its device and dtype.
  Value value;
  /// Takes a tensor that has been checked and converted. Null for a constant.
  std::function<void(const Value&)> store = nullptr;
  /// Says what is wrong with a tensor that has the right form, or nothing.
  std::function<std::string(const Value&)> objection = nullptr;
  /// The same for slots that are tied; else null, or unique.
  const void* cell = nullptr;
};

/// The place of one string, which is saved as metadata.
struct TextSlot {
  std::string name;
  std::string value;
  std::string* variable = nullptr;  ///< null for a constant
};

struct Slots {
  /// Adds cells, under their names or, with a prefix, under `prefix.name`.
  void add(const NamedStates& states, const std::string& prefix = "");
  TensorDict to_dict() const;

  std::vector<TensorSlot> tensors;
  std::vector<TextSlot> texts;
  std::vector<std::pair<std::string, const nn::Module*>> modules;  ///< the parts that are modules
  bool has_loose_weights = false;  ///< whether a part is a single cell, or the average of a module
  /// Parts that have no slots yet, since their names depend on the other parts.
  std::vector<std::pair<std::string, const optim::Optimizer*>> optimizers;
};

/// Those of all the parts. Throws, in the name of `caller`, if their names cannot stand together in a file.
Slots slots_of(const Checkpoint& parts, std::string_view caller);

/// The words for "CALLER: SUBJECT does not fit the TARGET: x is [2] in the SOURCE and [3] in the TARGET".
struct Wording {
  std::string_view caller;
  std::string subject;
  std::string_view source;
  std::string_view target;
};

/// The tensors under their new names, less those whose new name is empty.
TensorDict renamed(const TensorDict& dict, const std::function<std::string(const std::string&)>& rename,
                   std::string_view caller);

/// Fills the slots from `saved`, or changes nothing and throws with every reason. Even if not `strict`, one name must
/// match.
LoadResult restore(const Slots& slots, const TensorDict& saved, bool strict, const Wording& wording);

}  // namespace kindling::detail
