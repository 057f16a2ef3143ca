#include "capture/plan.hpp"

#include <algorithm>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/hardware.hpp"

namespace kindling::detail {
namespace {

using Source = Placeholder::Source;

Hardware& hardware_for(const Graph& graph) {
  Hardware* chosen = &Device::cpu().backend().hardware();
  for (const Instruction& instruction : graph.instructions) {
    for (const Value& x : instruction.outputs.empty() ? instruction.inputs : instruction.outputs) {
      Hardware& other = x.backend->hardware();
      if (other.is_host() || &other == chosen) continue;
      if (!chosen->is_host())
        fail("compile", "the function uses ", chosen->name(), " and ", other.name(), "; compile one for each");
      chosen = &other;
    }
  }
  return *chosen;
}

/// Compiling takes a while, so it is not done for a plan in which no two ops fuse.
Graph fused_for(const KernelGenerator& generator, Graph graph) {
  Graph fused = remove_dead_work(merge_repeated_work(open_norms(graph)));
  fused = fuse(remove_dead_work(repeat_cheap_work(std::move(fused))), true);
  if (generator.generates_products()) fused = remove_dead_work(fuse_updates(fuse_products(std::move(fused))));
  const auto joins_ops = [](const Instruction& step) { return step.fusion && step.fusion->steps.size() > 1; };
  if (std::ranges::none_of(fused.instructions, joins_ops)) return graph;
  return fuse_cats(std::move(fused));
}

Graph planned(Graph graph) {
  graph = remove_dead_work(merge_repeated_work(fold_scalars(std::move(graph))));
  graph = write_parts_in_place(remove_dead_work(scale_in_adam(pool_before_relu(std::move(graph)))));
  const Hardware& hardware = hardware_for(graph);
  if (const auto* generator = dynamic_cast<const KernelGenerator*>(&hardware)) {
    graph = fused_for(*generator, set_weight_casts_aside(remove_dead_work(widen_in_adam(std::move(graph)))));
    return fuse_optimizer(narrow_in_adam(assign_in_fusions(write_cells_in_place(std::move(graph)))));
  }
  return write_cells_in_place(hardware.is_host() ? fuse(std::move(graph)) : std::move(graph));
}

/// Holds the locks of the cells that a run writes.
class CellLocks {
 public:
  explicit CellLocks(std::span<const Graph::CellUse* const> uses) : uses_(uses) {
    for (const auto* use : uses_) use->cell->mutex.lock();
  }
  CellLocks(const CellLocks&) = delete;
  CellLocks& operator=(const CellLocks&) = delete;
  ~CellLocks() {
    for (const auto* use : uses_) use->cell->mutex.unlock();
  }

 private:
  std::span<const Graph::CellUse* const> uses_;
};

/// Another thread may have moved the cell since the plan's guards were checked.
void check_as_recorded(const Array& value, const Graph::CellUse& use) {
  if (value.dtype != use.initial.dtype || value.backend != use.initial.backend) {
    fail("compile", "a State was moved or converted while a compiled function was using it");
  }
}

/// An argument's elements for a result to lie in. That result may stand for `x * 1`, so it must own its memory.
Array shareable(const Array& argument) { return argument.storage->borrowed ? clone(argument) : contiguous(argument); }

}  // namespace

// The hardware is sought again, since planning adds a copy for a result that lies in a cell, on that cell's device.
Plan::Plan(const Graph& recorded) : graph_(planned(recorded)), hardware_(hardware_for(graph_)) {
  for (std::size_t i = 0; i < graph_.cells.size(); ++i) {
    const Graph::CellUse& use = graph_.cells[i];
    const bool is_written = recorded.cells[i].is_written();
    if (is_written && use.initial.numel() > 0 && &use.initial.backend->hardware() != &hardware_) {
      fail("compile", "the function runs on ", hardware_.name(), " and assigns to a State on ",
           use.initial.backend->hardware().name(), "; move the State there with to()");
    }
    (is_written ? written_cells_ : read_cells_).push_back(&use);
    schedule_.cells.push_back(use.initial.storage);
  }
  std::ranges::sort(written_cells_, {}, [](const Graph::CellUse* use) { return use->cell.get(); });
  give_memory();
  schedule_.instructions = std::move(graph_.instructions);
  executable_ = hardware_.prepare(schedule_);
  if (!graph_.refreshes.empty()) kept_.emplace(hardware_, std::move(graph_.refreshes), graph_.cells);
}

void Plan::give_memory() {
  const Arena arena = lay_out_arena(graph_, !hardware_.is_host());
  arena_ = hardware_.allocate(arena.bytes);
  for (const auto& [placeholder, offset] : arena.places) placeholder->data = arena_->data + offset;

  positions_.resize(graph_.streams.size());
  std::vector<bool> seen(graph_.placeholder_count);
  for (const Instruction& instruction : graph_.instructions) {
    for (const Value& input : instruction.inputs) {
      if (input.is_scalar) continue;
      Placeholder& placeholder = Placeholder::of(input);
      if (seen[placeholder.id]) continue;
      seen[placeholder.id] = true;
      if (placeholder.source == Source::argument) schedule_.arguments.push_back(input.storage);
      if (placeholder.source == Source::constant) {
        placeholder.data = constants_.emplace_back(on_hardware(graph_.constants[placeholder.index].value)).data();
      }
      if (placeholder.source == Source::position) {
        placeholder.data = reinterpret_cast<std::byte*>(&positions_[placeholder.index]);
        schedule_.positions.push_back(input.storage);
      }
    }
  }
  for (const Value& result : graph_.results.values) {
    if (!result.storage || Placeholder::of(result).source != Source::computed) continue;
    if (std::ranges::count(schedule_.results, result.storage) == 0) schedule_.results.push_back(result.storage);
  }
}

/// `x`, contiguous and on the plan's hardware. No decorator sees this, as none sees the rest of a replay.
Array Plan::on_hardware(const Array& x) const {
  if (&x.backend->hardware() == &hardware_ && x.is_contiguous()) return x;
  Array bare = x;
  bare.backend = &x.backend->hardware();
  return contiguous(to_device(bare, hardware_.device()));
}

Packed Plan::run(const Packed& arguments) {
  const std::lock_guard lock(mutex_);
  SmallVector<StorageRef, 32> held;
  const auto bind = [&](Storage& placeholder, const Array& x) {
    Array ready = on_hardware(x);
    placeholder.data = ready.data();
    held.push_back(std::move(ready.storage));
  };
  for (const StorageRef& argument : schedule_.arguments)
    bind(*argument, arguments.values[static_cast<Placeholder&>(*argument).index]);
  for (const Graph::CellUse* use : read_cells_) {
    const Array value = use->cell->load();
    check_as_recorded(value, *use);
    bind(*use->initial.storage, value);
  }
  SmallVector<StorageRef, 4> fresh;
  for (const StorageRef& result : schedule_.results) {
    result->data = fresh.emplace_back(hardware_.allocate(result->bytes))->data;
  }
  execute();
  return collect(arguments, fresh);
}

void Plan::execute() {
  const CellLocks locks(written_cells_);
  for (const Graph::CellUse* use : written_cells_) {
    Array& value = use->cell->value_to_change();
    check_as_recorded(value, *use);
    if (value.storage->is_shared()) {  // Someone holds the old value, which must never change.
      const Value old = value;
      value.storage = old.backend->hardware().run(OpId::copy, {&old, 1})[0].storage;
    }
    use->initial.storage->data = value.data();
  }
  for (std::size_t i = 0; i < positions_.size(); ++i)
    positions_[i] = graph_.streams[i].stream->reserve(graph_.streams[i].blocks);
  if (kept_) kept_->refresh();
  executable_->run();
  if (kept_) kept_->mark_fresh();
  for (const auto& [flag, before, after] : graph_.guards) {
    if (after != before) *flag = after;
  }
}

Packed Plan::collect(const Packed& arguments, std::span<const StorageRef> fresh) const {
  Packed results = graph_.results;
  for (Value& result : results.values) {
    if (!result.storage) continue;
    const Placeholder& placeholder = Placeholder::of(result);
    Backend* home = &hardware_;
    if (placeholder.source == Source::computed) {
      result.storage = fresh[std::ranges::find(schedule_.results, result.storage) - schedule_.results.begin()];
    } else {
      const Array whole = placeholder.source == Source::constant ? graph_.constants[placeholder.index].value
                                                                 : shareable(arguments.values[placeholder.index]);
      result.storage = whole.storage;
      result.offset += whole.offset;
      home = &whole.backend->hardware();
    }
    if (home != &result.backend->hardware()) {
      const Device device = std::exchange(result.backend, home)->device();
      static_cast<Array&>(result) = to_device(detached(result), device);
    }
  }
  for (Edge& key : results.keys) {
    const auto argument = std::ranges::find(graph_.arguments, key, &Value::edge);
    if (argument != graph_.arguments.end()) key = arguments.values[argument - graph_.arguments.begin()].edge;
  }
  return results;
}

PlanSummary Plan::summary() const {
  PlanSummary summary{.device = hardware_.name(), .arena_bytes = arena_->bytes};
  for (const Instruction& instruction : schedule_.instructions) summary.kernels.push_back(to_string(instruction));
  return summary;
}

}  // namespace kindling::detail
