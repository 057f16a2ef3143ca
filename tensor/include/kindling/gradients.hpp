#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling {

struct GradOptions {
  /// The gradient of the result itself. It may be left out if the result has one element.
  std::optional<Tensor> grad_output = std::nullopt;
  /// Keep the saved tensors, so that another pass can follow.
  bool retain_graph = false;
  /// Track the pass itself, so that its results can be differentiated. It implies `retain_graph`.
  bool create_graph = false;
  /// For `grad`: an input that the result does not depend on gets zeros instead of an error.
  bool allow_unused = false;
};

/// What a backward pass returns: a gradient for each parameter and `require_grad()` tensor that it reached.
class Gradients {
 public:
  struct Entry {
    detail::Edge key;
    Tensor gradient;
  };

  Gradients() = default;
  /// Entries with one key add up.
  explicit Gradients(std::vector<Entry> entries);

  /// Throws if `x` has no gradient here.
  const Tensor& at(const Tensor& x) const&;
  Tensor at(const Tensor& x) const&& { return at(x); }
  bool contains(const Tensor& x) const { return find(x) != nullptr; }
  /// Null if `x` has no gradient here.
  const Tensor* find(const Tensor& x) const;
  /// Gives the tracked tensor `x` this gradient, which must have its shape.
  void set(const Tensor& x, const Tensor& gradient);

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  /// The entries, oldest tensor first.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// The same tensors with `f(gradient)` for each gradient.
  Gradients map(const std::function<Tensor(const Tensor&)>& f) const;

  /// Accumulates: a tensor that only one side has keeps that side's gradient.
  Gradients& operator+=(const Gradients& other);
  Gradients& operator*=(const FloatArg& factor);
  Gradients& operator/=(const FloatArg& divisor);
  friend Gradients operator+(Gradients a, const Gradients& b) { return std::move(a += b); }
  friend Gradients operator*(Gradients a, const FloatArg& factor) { return std::move(a *= factor); }
  friend Gradients operator*(const FloatArg& factor, Gradients a) { return std::move(a *= factor); }
  friend Gradients operator/(Gradients a, const FloatArg& divisor) { return std::move(a /= divisor); }

 private:
  void add(Entry entry);

  std::vector<Entry> entries_;
};

/// What `register_hook` returns. Dropping it leaves the hook in place.
class HookHandle {
 public:
  explicit HookHandle(std::function<void()> remove) : remove_(std::move(remove)) {}

  void remove() {
    if (remove_) std::exchange(remove_, nullptr)();
  }

 private:
  std::function<void()> remove_;
};

}  // namespace kindling
