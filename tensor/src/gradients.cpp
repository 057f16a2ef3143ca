#include "kindling/gradients.hpp"

#include <algorithm>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/ops/arithmetic.hpp"

namespace kindling {
namespace detail {
namespace {

class CompiledResult final : public Node {
 public:
  CompiledResult() : Node(0, Role::interior) {}

  Gradients backward(const Tensor& /*root*/, const GradOptions& /*options*/) override {
    throw_differentiating_compiled_result();
  }
  HookHandle add_hook(int /*output*/, std::function<Tensor(const Tensor&)> /*hook*/) override {
    throw_differentiating_compiled_result();
  }
};

Node& node_of(std::string_view who, const Tensor& x) {
  check_usable(who, x.raw());
  if (!x.requires_grad()) {
    fail(who, "this tensor is not tracked; compute it from parameters or require_grad() tensors on an autodiff() ",
         "device, outside NoGrad");
  }
  return *x.raw().edge.node;
}

}  // namespace

Node& compiled_result_node() {
  static const auto& node = *new Ref<Node>(new CompiledResult);
  return *node;
}

void throw_differentiating_compiled_result() {
  fail("backward", "cannot differentiate through the result of a compiled function; call backward() inside the ",
       "function that you compile(), or detach() the result");
}

Gradients run_backward(const Tensor& root, const GradOptions* options) {
  return node_of("backward", root).backward(root, options ? *options : GradOptions());
}

HookHandle add_hook(const Tensor& x, std::function<Tensor(const Tensor&)> hook) {
  return node_of("register_hook", x).add_hook(x.raw().edge.output, std::move(hook));
}

}  // namespace detail

namespace {

template <class Entries>
auto place_of(Entries& entries, const detail::Edge& key) {
  return std::partition_point(entries.begin(), entries.end(), [&](const Gradients::Entry& entry) {
    return std::pair(entry.key.node->serial, entry.key.output) < std::pair(key.node->serial, key.output);
  });
}

}  // namespace

Gradients::Gradients(std::vector<Entry> entries) {
  entries_.reserve(entries.size());
  for (Entry& entry : entries) add(std::move(entry));
}

const Tensor* Gradients::find(const Tensor& x) const {
  const detail::Edge& key = x.raw().edge;
  if (!key) return nullptr;
  const auto place = place_of(entries_, key);
  return place != entries_.end() && place->key == key ? &place->gradient : nullptr;
}

const Tensor& Gradients::at(const Tensor& x) const& {
  if (const Tensor* gradient = find(x)) return *gradient;
  detail::fail("Gradients::at", "there is no gradient for this tensor of shape ", x.shape(), ": ",
               x.requires_grad() ? "the result does not depend on it, or it is an intermediate one, which needs grad()"
                                 : "it is not tracked; it needs require_grad(), or an autodiff() device");
}

void Gradients::set(const Tensor& x, const Tensor& gradient) {
  detail::node_of("Gradients::set", x);
  detail::check_usable("Gradients::set", gradient.raw());
  if (gradient.shape() != x.shape()) {
    detail::fail("Gradients::set", "the gradient has shape ", gradient.shape(), ", and its tensor ", x.shape());
  }
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key == x.raw().edge; });
  add({x.raw().edge, gradient});
}

void Gradients::add(Entry entry) {
  const auto place = place_of(entries_, entry.key);
  if (place != entries_.end() && place->key == entry.key) {
    place->gradient += entry.gradient;
  } else {
    entries_.insert(place, std::move(entry));
  }
}

Gradients Gradients::map(const std::function<Tensor(const Tensor&)>& f) const {
  Gradients mapped;
  mapped.entries_.reserve(size());
  for (const auto& [key, gradient] : entries_) mapped.entries_.push_back({key, f(gradient)});
  return mapped;
}

Gradients& Gradients::operator+=(const Gradients& other) {
  for (const Entry& entry : other) add(entry);
  return *this;
}

Gradients& Gradients::operator*=(const FloatArg& factor) {
  return *this = map([&](const Tensor& gradient) { return (gradient * factor).cast(gradient.dtype()); });
}

Gradients& Gradients::operator/=(const FloatArg& divisor) {
  return *this = map([&](const Tensor& gradient) { return (gradient / divisor).cast(gradient.dtype()); });
}

}  // namespace kindling
