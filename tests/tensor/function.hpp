#pragma once

// A lambda over tensors with its types erased, so that the code that runs it is compiled once.

#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling::test {

using Operands = std::vector<detail::Operand>;
using Results = std::vector<Value>;
using Erased = std::function<Results(const Results&)>;

template <class T>
concept Numeric = AnyTensor<T> && T::kind != Kind::boolean;

/// A tensor of the kind of `T`, or a host number.
template <class T>
using ArgLike = Arg<T::kind>;

/// Its parameters are tensors, or `Arg`s where a host number will do. It returns a tensor, or several. A lambda that is
/// generic in its first parameter has an overload for each kind that its constraint admits.
class Function {
 public:
  struct Slot {
    Kind kind;
    bool takes_number;
  };

  struct Overload {
    std::vector<Slot> slots;
    std::function<Results(const Operands&)> call;
  };

  template <class F>
  Function(const F& f) {
    if constexpr (requires { &F::operator(); }) {
      add(f, &F::operator());
    } else {
      add_for<Tensor>(f);
      add_for<IntTensor>(f);
      add_for<BoolTensor>(f);
    }
  }

  const std::vector<Overload>& overloads() const { return overloads_; }
  /// The overload whose first parameter is of this kind.
  const Overload& overload(Kind kind) const;
  /// The first operand chooses the overload.
  Results operator()(const Operands& operands) const;

 private:
  template <AnyTensor T>
  static Slot slot(const T* /*type*/) {
    return {T::kind, false};
  }
  template <Kind K>
  static Slot slot(const Arg<K>* /*type*/) {
    return {K, true};
  }

  template <AnyTensor T>
  static T typed(const detail::Operand& operand, const T* /*type*/) {
    return T(operand.tensor);
  }
  template <Kind K>
  static Arg<K> typed(const detail::Operand& operand, const Arg<K>* /*type*/) {
    Arg<K> arg(std::conditional_t < K == Kind::boolean, bool, int > {});
    static_cast<detail::Operand&>(arg) = operand;
    return arg;
  }

  template <AnyTensor T>
  static Results erased(const T& x) {
    return {x.raw()};
  }
  template <class T>
  static Results erased(const WithIndices<T>& x) {
    return {x.values.raw(), x.indices.raw()};
  }
  template <class T>
  static Results erased(const std::vector<T>& xs) {
    return detail::unwrap_all(xs);
  }
  template <class... T>
  static Results erased(const std::tuple<T...>& xs) {
    return std::apply([](const T&... x) { return Results{x.raw()...}; }, xs);
  }

  template <class T, class F>
  void add_for(const F& f) {
    if constexpr (requires { &F::template operator()<T>; }) add(f, &F::template operator()<T>);
  }

  template <class F, class R, class... P>
  void add(const F& f, R (F::*method)(P...) const) {
    add({slot(std::add_pointer_t<P>{})...}, [f, method](const Operands& operands) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return erased((f.*method)(typed(operands.at(I), std::add_pointer_t<P>{})...));
      }(std::index_sequence_for<P...>());
    });
  }
  void add(std::initializer_list<Slot> slots, std::function<Results(const Operands&)> call);

  std::vector<Overload> overloads_;
};

/// `compile` for any number of tensors of any kinds.
Erased compile_erased(const Erased& f);

}  // namespace kindling::test
