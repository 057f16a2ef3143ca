#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/nn/module.hpp"

namespace kindling {
namespace detail {

template <class F, class Input>
concept LayerFrom = std::is_invocable_r_v<Tensor, const F&, const Input&>;

/// A generic lambda is never tried on ints, since a body that does not suit them would not compile.
template <class F>
concept LayerFromInts = (std::is_base_of_v<nn::Module, F> || !LayerFrom<F, Tensor>) && LayerFrom<F, IntTensor>;

template <class F>
concept Layer = LayerFrom<F, Tensor> || LayerFromInts<F>;

[[noreturn]] void throw_wrong_layer_input(std::size_t position, Kind given);

/// A module or a function, with its type erased.
class AnyLayer {
 public:
  virtual ~AnyLayer() = default;

  /// `position` is for the error, if the layer takes the other kind.
  virtual Tensor call(const Tensor& x, std::size_t position) const = 0;
  virtual Tensor call(const IntTensor& x, std::size_t position) const = 0;
  /// Null for a function.
  virtual nn::Module* module() = 0;
};

template <class F>
class LayerOf final : public AnyLayer {
 public:
  explicit LayerOf(F layer) : layer_(std::move(layer)) {}

  Tensor call(const Tensor& x, std::size_t position) const override {
    if constexpr (LayerFrom<F, Tensor>) return layer_(x);
    throw_wrong_layer_input(position, Kind::floating);
  }
  Tensor call(const IntTensor& x, std::size_t position) const override {
    if constexpr (LayerFromInts<F>) return layer_(x);
    throw_wrong_layer_input(position, Kind::integer);
  }
  nn::Module* module() override {
    if constexpr (std::is_base_of_v<nn::Module, F>) return &layer_;
    return nullptr;
  }

 private:
  F layer_;
};

}  // namespace detail

namespace nn {

/// Owns modules and functions, and calls each on the result of the one before. Their names are their positions, and a
/// function takes up one too: `Sequential{Linear{4, 8}, relu, Linear{8, 2}}` has `0.weight` and `2.weight`.
class Sequential : public Module {
 public:
  Sequential() = default;
  template <class... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  /// Adds a module or a function at the end.
  template <class Layer>
  void append(Layer layer) {
    static_assert(detail::Layer<Layer>,
                  "A layer of a Sequential must be callable, as const, with a Tensor (or the first with an IntTensor), "
                  "and return a Tensor.");
    static_assert(std::is_same_v<std::unwrap_reference_t<Layer>, Layer>,
                  "A Sequential owns its layers, and would not find the parameters behind std::ref: use std::move.");
    layers_.push_back(std::make_unique<detail::LayerOf<Layer>>(std::move(layer)));
  }

  /// With no layers this gives `x`.
  Tensor operator()(const Tensor& x) const { return run_from(0, x); }
  /// For a first layer that takes ints, such as an `Embedding`.
  Tensor operator()(const IntTensor& x) const;

  std::int64_t size() const { return std::ssize(layers_); }
  /// The module at a position; a negative one counts from the end. Throws if there is none, or it is not an `M`.
  template <class M = Module>
  M& at(std::int64_t position) {
    return module_as<M>(position);
  }
  template <class M = Module>
  const M& at(std::int64_t position) const {
    return module_as<M>(position);
  }

  void visit_fields(detail::FieldVisitor& visitor) const override;

 private:
  Tensor run_from(std::size_t first, Tensor x) const;
  Module& module_at(std::int64_t position) const;
  template <class M>
  M& module_as(std::int64_t position) const {
    auto* module = dynamic_cast<M*>(&module_at(position));
    if (module == nullptr) throw_wrong_type(position);
    return *module;
  }
  [[noreturn]] static void throw_wrong_type(std::int64_t position);

  std::vector<std::unique_ptr<detail::AnyLayer>> layers_;
};

}  // namespace nn
}  // namespace kindling
