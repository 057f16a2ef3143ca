#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/flag.hpp"
#include "kindling/load_options.hpp"
#include "kindling/parameter.hpp"
#include "kindling/tensor_dict.hpp"

/// Names a module's children, once: modules, `Parameter`s, `State`s of any kind, and vectors, optionals and smart
/// pointers of them. A module without it is abstract. One with no children writes `KINDLING_FIELDS()`.
#define KINDLING_FIELDS(...)                                                             \
  void visit_fields(::kindling::detail::FieldVisitor& kindling_visitor) const override { \
    kindling_visitor.fields(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__);                    \
  }

/// `KINDLING_FIELDS` for a module that derives from another, and keeps the fields of that `Base` before its own.
#define KINDLING_DERIVED_FIELDS(Base, ...)                                               \
  void visit_fields(::kindling::detail::FieldVisitor& kindling_visitor) const override { \
    Base::visit_fields(kindling_visitor);                                                \
    kindling_visitor.fields(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__);                    \
  }

namespace kindling {
namespace detail {

class FieldVisitor;

}  // namespace detail

namespace nn {

using kindling::Parameter;

/// The base of layers and models. A module is a plain class that lists its children with `KINDLING_FIELDS` and is
/// called however it likes. It is move-only, so that no copy shares weights by accident.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  Module(Module&&) noexcept = default;
  Module& operator=(Module&&) noexcept = default;
  virtual ~Module() = default;

  /// Every parameter in and under this module, frozen or not, each with its dotted name. A tied one is there once.
  std::vector<Parameter> parameters() const;
  /// Every cell in and under this module, parameters and other state alike.
  NamedStates named_states() const;

  /// The present value of every cell, under each of its names. Training on does not change it.
  TensorDict state_dict() const;
  /// Sets every cell, which keeps its identity, device and dtype. If `dict` does not fit, this changes nothing and
  /// throws with every difference.
  LoadResult load_state_dict(const TensorDict& dict, const LoadOptions& options = {});

  /// Moves every cell. Each keeps its identity, so ties and optimizers follow.
  void to(Device device);
  /// Converts every float cell.
  void to(DType dtype);

  /// Sets the mode of this module and all under it. Modules start in training mode.
  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return static_cast<bool>(training_); }

  /// Stops tracking every parameter in and under this module.
  void freeze(bool frozen = true);
  void unfreeze() { freeze(false); }

  /// Written by `KINDLING_FIELDS`.
  virtual void visit_fields(detail::FieldVisitor& visitor) const = 0;

 private:
  Flag training_{1};
};

}  // namespace nn

namespace detail {

/// Whether `KINDLING_FIELDS` takes a `T`.
template <class T>
constexpr bool is_field() {
  if constexpr (std::is_base_of_v<nn::Module, T> || std::is_base_of_v<AnyState, T>) {
    return true;
  } else if constexpr (requires(const T& items) { items.begin(); }) {
    return is_field<std::remove_cvref_t<decltype(*std::declval<const T&>().begin())>>();
  } else if constexpr (requires(const T& holder) { *holder; }) {
    return is_field<std::remove_cvref_t<decltype(*std::declval<const T&>())>>();
  } else {
    return false;
  }
}

/// Walks a tree of modules, and keeps track of the dotted name of the field that it is at.
class FieldVisitor {
 public:
  FieldVisitor() = default;
  FieldVisitor(const FieldVisitor&) = delete;
  FieldVisitor& operator=(const FieldVisitor&) = delete;
  virtual ~FieldVisitor() = default;

  /// `names` is the macro's argument list as text.
  template <class... Fields>
  void fields([[maybe_unused]] std::string_view names, const Fields&... values) {
    static_assert((is_field<Fields>() && ...),
                  "KINDLING_FIELDS takes modules, Parameters, States, and vectors, optionals and smart pointers of "
                  "them. Keep a tensor that belongs to the module in a State.");
    (field(take_name(names), values), ...);
  }

  template <class Field>
  void field(std::string_view name, const Field& value) {
    const std::size_t length = enter(name);
    visit(value);
    leave(length);
  }

  template <class Field>
  void visit(const Field& value) {
    if constexpr (std::is_base_of_v<nn::Module, Field>) {
      on_module(value);
      static_cast<const nn::Module&>(value).visit_fields(*this);
    } else if constexpr (std::is_base_of_v<AnyState, Field>) {
      if (value.defined()) on_state(value);
      if constexpr (std::is_same_v<Field, Parameter>) {
        if (value.defined()) on_parameter(value);
      }
    } else if constexpr (requires { value.begin(); }) {
      std::size_t position = 0;
      for (const auto& item : value) field(std::to_string(position++), item);
    } else if constexpr (requires { *value; }) {
      if (value) visit(*value);
    }
  }

 protected:
  virtual void on_module(const nn::Module& /*module*/) {}
  virtual void on_state(const AnyState& /*state*/) {}
  virtual void on_parameter(const Parameter& /*parameter*/) {}

  const std::string& path() const { return path_; }

 private:
  static std::string_view take_name(std::string_view& names);
  /// Gives the length that the path had.
  std::size_t enter(std::string_view name);
  void leave(std::size_t length);

  std::string path_;
};

}  // namespace detail
}  // namespace kindling
