// How each sort of part becomes slots.

#include <cstring>

#include "kindling/checkpoint.hpp"
#include "kindling/detail/file_input.hpp"
#include "kindling/optim/ema.hpp"
#include "kindling/optim/plateau.hpp"
#include "src/slots.hpp"

namespace kindling {
namespace {

using detail::concat;
using detail::Slots;
using detail::TensorSlot;

Value scalar_at(const void* number, DType dtype) {
  Value tensor = detail::allocate_on_host(detail::Layout::dense({}, dtype));
  std::memcpy(tensor.data(), number, size_of(dtype));
  return tensor;
}

/// The slot for one number of a generator's or a loader's position. Without `writable` it is a constant.
template <class Owner, class Number>
TensorSlot position_slot(std::string name, const Owner& owner, Owner* writable, Number Owner::Position::* field) {
  const Number number = owner.position().*field;
  TensorSlot slot{.name = std::move(name), .value = scalar_at(&number, dtype_of<Number>)};
  if (writable == nullptr) return slot;
  slot.store = [writable, field](const Value& value) {
    auto position = writable->position();
    position.*field = IntTensor(value).item<Number>();
    writable->set_position(position);
  };
  return slot;
}

void add_loader(const std::string& name, const data::LoaderBase& loader, data::LoaderBase* writable, Slots& slots) {
  using Position = data::LoaderBase::Position;
  const std::int64_t count = loader.sample_count();
  const auto within = [](std::int64_t low, std::int64_t high) {
    return [=](const Value& value) {
      const std::int64_t number = IntTensor(value).item();
      if (number >= low && number <= high) return std::string();
      return concat("is ", number, ", and this loader needs ", low, low == high ? "" : concat(" to ", high));
    };
  };
  slots.tensors.push_back(position_slot(name + ".seed", loader, writable, &Position::seed));
  slots.tensors.push_back(position_slot(name + ".epoch", loader, writable, &Position::epoch));
  slots.tensors.back().objection = within(0, std::int64_t{1} << 62);
  slots.tensors.push_back(position_slot(name + ".sample", loader, writable, &Position::sample));
  slots.tensors.back().objection = within(0, count);
  // Saved only to be compared: a position means nothing in other data.
  slots.tensors.push_back({.name = name + ".sample_count",
                           .value = scalar_at(&count, DType::i64),
                           .store = [](const Value& /*same*/) {},
                           .objection = within(count, count)});
}

}  // namespace

CheckpointPart::CheckpointPart(std::string name, const nn::Module& module)
    : name_(std::move(name)), add_([&module](const std::string& prefix, Slots& slots) {
        slots.add(module.named_states(), prefix);
        slots.modules.emplace_back(prefix, &module);
      }) {}

CheckpointPart::CheckpointPart(std::string name, const optim::Optimizer& optimizer)
    : name_(std::move(name)), add_([&optimizer](const std::string& prefix, Slots& slots) {
        slots.optimizers.emplace_back(prefix, &optimizer);
      }) {}

CheckpointPart::CheckpointPart(std::string name, const optim::EMA& average)
    : name_(std::move(name)), add_([&average](const std::string& prefix, Slots& slots) {
        slots.add(average.named_states(), prefix);
        slots.has_loose_weights = true;
      }) {}

CheckpointPart::CheckpointPart(std::string name, const optim::ReduceLROnPlateau& plateau)
    : name_(std::move(name)),
      add_([&plateau](const std::string& prefix, Slots& slots) { slots.add(plateau.named_states(), prefix); }) {}

CheckpointPart::CheckpointPart(std::string name, data::LoaderBase& loader)
    : name_(std::move(name)),
      add_([&loader](const std::string& prefix, Slots& slots) { add_loader(prefix, loader, &loader, slots); }) {}

CheckpointPart::CheckpointPart(std::string name, const data::LoaderBase& loader)
    : name_(std::move(name)),
      add_([&loader](const std::string& prefix, Slots& slots) { add_loader(prefix, loader, nullptr, slots); }) {}

CheckpointPart::CheckpointPart(std::string name, const Generator& generator)
    : name_(std::move(name)), add_([handle = generator](const std::string& prefix, Slots& slots) mutable {
        slots.tensors.push_back(position_slot(prefix + ".seed", handle, &handle, &Generator::Position::seed));
        slots.tensors.push_back(position_slot(prefix + ".counter", handle, &handle, &Generator::Position::counter));
      }) {}

CheckpointPart::CheckpointPart(std::string name, const AnyState& state)
    : name_(std::move(name)), add_([state](const std::string& key, Slots& slots) {
        slots.add({{key, state}});
        slots.has_loose_weights = true;
      }) {}

CheckpointPart::CheckpointPart(std::string name, std::string& text)
    : name_(std::move(name)),
      add_([&text](const std::string& key, Slots& slots) { slots.texts.push_back({key, text, &text}); }) {}

CheckpointPart::CheckpointPart(std::string name, std::string_view text)
    : name_(std::move(name)),
      add_([copy = std::string(text)](const std::string& key, Slots& slots) { slots.texts.push_back({key, copy}); }) {}

CheckpointPart::CheckpointPart(std::string name, DType dtype, const void* number, void* variable)
    : name_(std::move(name)) {
  if (variable == nullptr) {
    add_ = [copy = scalar_at(number, dtype)](const std::string& key, Slots& slots) {
      slots.tensors.push_back({key, copy});
    };
    return;
  }
  add_ = [variable, dtype](const std::string& key, Slots& slots) {
    const auto store = [=](const Value& value) { detail::copy_to_host("load", value, variable, 1, dtype); };
    slots.tensors.push_back({key, scalar_at(variable, dtype), store});
  };
}

}  // namespace kindling
