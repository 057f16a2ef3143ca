#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/detail/packing.hpp"

namespace kindling {

/// When a compiled function is recorded again, to catch a captured number or tensor that has changed.
enum class Recheck : std::uint8_t {
  doubling,  ///< on a plan's calls 2, 4, 8 and so on
  always,
  never,
};

struct CompileOptions {
  Recheck recheck = Recheck::doubling;
  /// The most plans to keep. Beyond that, the one that has gone unused for longest is dropped.
  std::size_t max_plans = 16;
};

/// What a plan does on each call. Print it to read it.
struct PlanSummary {
  std::string device = {};
  std::vector<std::string> kernels = {};  ///< in order, each with its inputs and outputs
  std::size_t arena_bytes = 0;            ///< the one buffer that holds every intermediate
};

std::string to_string(const PlanSummary& plan);
std::ostream& operator<<(std::ostream& out, const PlanSummary& plan);

namespace detail {

class PlanCache;

/// `Compiled` with its types erased.
class CompiledFunction {
 public:
  CompiledFunction(std::function<Packed(const Packed&)> f, const CompileOptions& options);

  /// The plan of the latest call. Throws before the first.
  PlanSummary plan() const;
  /// How many plans are kept at present.
  std::size_t plan_count() const;
  /// Has each plan's next call record the function again, and throw if something that it captures has changed.
  void recheck() const;

 protected:
  Packed call(const Packed& arguments) const;

 private:
  std::shared_ptr<PlanCache> cache_;
};

/// Converts to `std::function` by deduction, which finds the signature of any callable that has just one.
template <class F>
using FunctionOf = decltype(std::function(std::declval<std::unwrap_ref_decay_t<F>&>()));

template <class Function>
struct SignatureOf;

template <class Result, class... Arguments>
struct SignatureOf<std::function<Result(Arguments...)>> {
  using Type = std::remove_cvref_t<Result>(std::remove_cvref_t<Arguments>...);
  static constexpr bool compilable = Packing<std::remove_cvref_t<Result>>::as_result &&
                                     (Packing<std::remove_cvref_t<Arguments>>::as_argument && ...) &&
                                     (std::is_convertible_v<std::remove_cvref_t<Arguments>, Arguments> && ...);
};

}  // namespace detail

template <class Signature>
class Compiled;

/// What `compile` returns. Copies share their plans, and any number of threads may call one.
template <class Result, class... Arguments>
class Compiled<Result(Arguments...)> : public detail::CompiledFunction {
 public:
  template <class F>
  Compiled(F f, const CompileOptions& options) : CompiledFunction(erase(std::move(f)), options) {}

  Result operator()(const Arguments&... arguments) const {
    detail::Packed packed;
    (detail::Packing<Arguments>::pack(arguments, packed), ...);
    [[maybe_unused]] const detail::Packed results = call(packed);
    if constexpr (!std::is_void_v<Result>) {
      detail::Unpacker from{results};
      return detail::Packing<Result>::unpack(from);
    }
  }

 private:
  template <class F>
  static auto erase(F f) {
    return [f = std::make_shared<F>(std::move(f))](const detail::Packed& packed) {
      detail::Unpacker from{packed};
      auto arguments = detail::Packing<std::tuple<Arguments...>>::unpack(from);
      detail::Packed results;
      if constexpr (std::is_void_v<Result>) {
        std::apply(*f, std::move(arguments));
      } else {
        detail::Packing<Result>::pack(std::apply(*f, std::move(arguments)), results);
      }
      return results;
    };
  }
};

/// A function that `compile` takes. It has one signature, so no `auto` parameters. Its arguments and its result are
/// tensors, `Gradients`, and tuples, pairs, optionals and vectors of them. An argument may also be a bool, an integer
/// or an enum, which selects a plan. A `double` would be frozen into the plan: pass a rank-0 tensor instead.
template <class F>
concept Compilable = detail::SignatureOf<detail::FunctionOf<F>>::compilable;

/// A callable that gives what `f` gives, by recording its ops once and replaying them. `State`s are read and written on
/// every call, and random draws advance; whatever else `f` captures is frozen. For a module, pass `std::ref(model)`.
template <Compilable F>
auto compile(F f, const CompileOptions& options = {}) {
  return Compiled<typename detail::SignatureOf<detail::FunctionOf<F>>::Type>(std::move(f), options);
}
template <class F>
void compile(F, const CompileOptions& = {}) = delete;  // no auto, double or struct: use tensors and tuples

}  // namespace kindling
