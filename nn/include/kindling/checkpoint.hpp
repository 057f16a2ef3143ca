#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/data/loader.hpp"
#include "kindling/load_options.hpp"
#include "kindling/nn/module.hpp"
#include "kindling/optim/optimizer.hpp"

namespace kindling {
namespace detail {

struct Slots;

}  // namespace detail

namespace optim {

class EMA;
class ReduceLROnPlateau;

}  // namespace optim

/// One named thing in a checkpoint. It refers to the thing, so a list of parts can be made once and used for every
/// `save` and `load`. A constant or a temporary can only be saved.
class CheckpointPart {
 public:
  CheckpointPart(std::string name, const nn::Module& module);
  CheckpointPart(std::string name, const optim::Optimizer& optimizer);
  CheckpointPart(std::string name, const optim::EMA& average);
  CheckpointPart(std::string name, const optim::ReduceLROnPlateau& plateau);
  CheckpointPart(std::string name, data::LoaderBase& loader);
  CheckpointPart(std::string name, const data::LoaderBase& loader);
  CheckpointPart(std::string name, const Generator& generator);
  CheckpointPart(std::string name, const AnyState& state);
  CheckpointPart(std::string name, std::string& text);
  CheckpointPart(std::string name, std::string_view text);
  template <Element T>
  CheckpointPart(std::string name, T& number) : CheckpointPart(std::move(name), dtype_of<T>, &number, &number) {}
  template <Element T>
  CheckpointPart(std::string name, const T& number) : CheckpointPart(std::move(name), dtype_of<T>, &number, nullptr) {}

  const std::string& name() const { return name_; }
  /// Adds this part's tensors and text, as they are now.
  void add_to(detail::Slots& slots) const { add_(name_, slots); }

 private:
  CheckpointPart(std::string name, DType dtype, const void* number, void* variable);

  std::string name_;
  std::function<void(const std::string& name, detail::Slots& slots)> add_;
};

/// A whole run: `{{"model", model}, {"optimizer", optimizer}, {"rng", default_generator()}, {"epoch", epoch}}`.
using Checkpoint = std::vector<CheckpointPart>;

/// Writes a `.safetensors`, `.json` or `.npz` file. If this throws or the process dies, the old file is still whole.
void save(const std::string& path, const nn::Module& model);
void save(const std::string& path, const Checkpoint& parts);

/// Reads a model's file, or the model out of a whole run's. Each cell keeps its identity, device and dtype. If the file
/// does not fit, this changes nothing and throws with every difference.
LoadResult load(const std::string& path, nn::Module& model, const LoadOptions& options = {});
/// The same for a whole run. Parts of the file that are not asked for are ignored.
LoadResult load(const std::string& path, const Checkpoint& parts, const LoadOptions& options = {});

}  // namespace kindling
