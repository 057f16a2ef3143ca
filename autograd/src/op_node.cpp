#include "src/op_node.hpp"

#include <algorithm>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/poison.hpp"
#include "kindling/modes.hpp"
#include "src/rule.hpp"

namespace kindling::detail {
namespace {

constinit thread_local NodeCollector* collector = nullptr;

/// The memory of dead op nodes.
struct Spares {
  static constexpr std::size_t capacity = 4096;

  std::mutex mutex;
  std::size_t count = 0;
  void* memory[capacity] = {};
};

constinit Spares spares;

/// Whether the op multiplies a tensor by itself. One edge alone does not show that: a parameter's outlasts its values.
bool is_square(const Op& op, const Edges& edges, Inputs saved) {
  return op.id == OpId::mul && edges[0] == edges[1] && saved[0].storage == saved[1].storage &&
         static_cast<const Layout&>(saved[0]) == saved[1];
}

}  // namespace

bool Outline::operator==(const Outline& other) const {
  const auto alike = [](const Array& a, const Array& b) {
    return a.shape == b.shape && a.dtype == b.dtype && a.is_scalar == b.is_scalar &&
           std::ranges::equal(a.immediate, b.immediate);
  };
  return is_same_op(op, other.op) && tracked == other.tracked && std::ranges::equal(values, other.values, alike);
}

NodeCollector::NodeCollector() : outer_(std::exchange(collector, this)) {}
NodeCollector::~NodeCollector() { collector = outer_; }

OpNode::OpNode(Backend& backend, const Op& op, Edges&& edges, Inputs inputs, Inputs outputs)
    : GraphNode(Role::interior, std::move(edges)), op_(op), output_count_(outputs.size()) {
  unsigned uses = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) uses |= inputs[i].edge ? partial_for(op.id, i).uses : 0;
  const auto save = [&](const Array& x, bool is_needed, Backend* home) {
    Value& saved = is_needed || x.is_scalar ? saved_.emplace_back(x) : saved_.emplace_back(Array{x, {}});
    saved.backend = home;
  };
  const auto is_used = [=](std::size_t i, std::size_t first_bit) {
    return i < savable_inputs ? ((uses >> (first_bit + i)) & 1U) != 0 : uses == Everything::uses;
  };
  saved_.reserve(inputs.size() + outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    save(inputs[i], is_used(i, 0), inputs[i].backend ? inputs[i].backend : &backend);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) save(outputs[i], is_used(i, savable_inputs), &backend);
}

void* OpNode::operator new(std::size_t bytes) {
  const std::lock_guard lock(spares.mutex);
  if (spares.count == 0) return ::operator new(bytes);
  void* memory = spares.memory[--spares.count];
  poison_beyond(memory, bytes, bytes);
  return memory;
}

void OpNode::operator delete(void* memory) noexcept {
  const std::lock_guard lock(spares.mutex);
  if (spares.count == Spares::capacity) return ::operator delete(memory);
  poison_beyond(memory, 0, sizeof(OpNode));
  spares.memory[spares.count++] = memory;
}

std::vector<std::string> OpNode::saved() const {
  std::vector<std::string> texts;
  for (const Array& x : saved_values()) {
    if (x.storage) texts.push_back(concat(x.dtype, x.shape));
  }
  return texts;
}

std::optional<GraphNode::Stretch> OpNode::stretch() const {
  if (op_.id != OpId::slice) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (released_) return std::nullopt;
  const Shape& whole = saved_[0].shape;
  const auto& region = op_.get<attr::Region>();
  const auto axis = static_cast<int>(std::ranges::mismatch(whole, region.shape).in1 - whole.begin());
  if (axis == whole.size() || region.shape.numel() == 0) return std::nullopt;
  if (region != region_along(whole, axis, region.start[axis], region.shape[axis])) return std::nullopt;
  return Stretch{axis, region.start[axis], region.shape[axis], whole[axis]};
}

void OpNode::mark_released() {
  const std::lock_guard lock(mutex_);
  released_ = true;
}

SavedValues OpNode::saved_values() const {
  const std::lock_guard lock(mutex_);
  return saved_;
}

Outline OpNode::outline() const {
  Outline outline{op_, {}, saved_values()};
  for (const Edge& input : inputs) outline.tracked.push_back(static_cast<bool>(input));
  for (Array& x : outline.values) x.storage = {};
  return outline;
}

void OpNode::defer_to(std::shared_ptr<SavedSource> source, std::size_t number) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::none_of(saved_, [](const Array& x) { return static_cast<bool>(x.storage); })) return;
  for (Array& x : saved_) x.storage = {};
  source_ = std::move(source);
  number_ = number;
}

void OpNode::apply(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results,
                   bool retain) {
  std::unique_lock lock(mutex_);
  if (std::exchange(released_, released_ || !retain)) throw_released();
  SavedValues values = retain ? saved_ : std::move(saved_);
  const std::shared_ptr<SavedSource> source = retain ? source_ : std::move(source_);
  lock.unlock();
  if (source) values = source->take(number_);

  // With `create_graph`, the saved values get their histories back, so that the rules' own ops are tracked.
  if (is_grad_enabled()) {
    for (std::size_t i = 0; i < inputs.size(); ++i) values[i].edge = inputs[i];
    values[inputs.size()].edge = {Ref<Node>(this), 0};
  }

  Values shared;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!wanted[i]) continue;
    if (i == 1 && wanted[0] && is_square(op_, inputs, values)) {
      results[1] = results[0];
      continue;
    }
    const auto compute = partial_for(op_.id, i).compute;
    if (!compute) fail(name(), "this op has no gradient; give it one with custom_gradient(), or detach() its inputs");
    Tensor& result = results[i] = compute({op_, gradients[0], gradients, values, inputs.size(), i, shared});
    if (result.shape() != values[i].shape) result = Tensor(sum_to(result.raw(), values[i].shape));
    if (result.dtype() != values[i].dtype) result = result.cast(values[i].dtype);
  }
}

void attach_node(Backend& backend, const Op& op, Inputs inputs, Values& outputs) {
  Edges edges;
  edges.reserve(inputs.size());
  for (const Value& input : inputs) edges.push_back(input.edge);
  Ref<Node> node(&compiled_result_node());
  if (needs_node(edges)) {
    const Ref<OpNode> made(new OpNode(backend, op, std::move(edges), inputs, outputs));
    if (collector) collector->nodes.push_back(made);
    node = Ref<Node>(made.get());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (kind_of(outputs[i].dtype) == Kind::floating) outputs[i].edge = {node, static_cast<int>(i)};
  }
}

}  // namespace kindling::detail
