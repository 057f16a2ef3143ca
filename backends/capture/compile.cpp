// Finds or records the plan for a call.

#include "kindling/compile.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <ostream>

#include "capture/plan.hpp"
#include "capture/recorder.hpp"
#include "capture/stand_ins.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"

namespace kindling {
namespace detail {
namespace {

/// All that a recording can tell about a call, as numbers.
using Signature = SmallVector<std::int64_t, 48>;

Signature signature_of(const Packed& arguments) {
  Signature signature(arguments.structure.begin(), arguments.structure.end());
  // A node is known by its serial if the recording uses the node itself, and else by the argument that has it.
  const auto add_history = [&](const Edge& edge) {
    const int argument = first_with_edge(arguments, edge);
    const bool is_kept = edge && (argument < 0 || stands_for_itself(edge));
    signature.push_back(is_kept ? static_cast<std::int64_t>(edge.node->serial) : -2 - argument);
    signature.push_back(edge ? static_cast<std::int64_t>(edge.node->role) : -1);
  };
  for (const Value& x : arguments.values) {
    if (x.defined()) check_usable("compile", x);
    signature.push_back(x.defined() ? reinterpret_cast<std::intptr_t>(x.backend) : 0);
    signature.push_back(static_cast<std::int64_t>(x.dtype));
    signature.push_back(x.rank());
    for (const std::int64_t size : x.shape) signature.push_back(size);
    add_history(x.edge);
  }
  std::ranges::for_each(arguments.keys, add_history);
  return signature;
}

}  // namespace

class PlanCache {
 public:
  PlanCache(PackedFunction f, const CompileOptions& options) : f_(std::move(f)), options_(options) {
    if (options.max_plans == 0) fail("compile", "max_plans must be at least 1");
  }

  Packed call(const Packed& arguments) {
    // Inside another recording, or a checkpoint that must see every draw, the function is inlined.
    return Interceptor::current() ? f_(arguments) : plan_for(arguments)->run(arguments);
  }

  PlanSummary latest() const {
    const std::lock_guard lock(mutex_);
    if (entries_.empty()) fail("plan", "there is no plan before the first call");
    return entries_.front().plan->summary();
  }

  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  void recheck() {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) entry.is_in_doubt = true;
  }

 private:
  struct Entry {
    Signature signature;
    Modes modes;
    Graph recorded;
    std::shared_ptr<Plan> plan;
    std::uint64_t calls = 1;
    bool is_in_doubt = false;

    bool serves(const Signature& call) const {
      return signature == call && modes == thread_modes() &&
             std::ranges::all_of(recorded.guards,
                                 [](const Graph::Guard& guard) { return *guard.flag == guard.before; });
    }

    /// A cell's revision never comes back, so after a move or a tie the plan can serve no call.
    bool is_stale() const {
      return std::ranges::any_of(recorded.cells,
                                 [](const Graph::CellUse& use) { return use.cell->revision.get() != use.revision; });
    }
  };

  std::shared_ptr<Plan> plan_for(const Packed& arguments) {
    Signature signature = signature_of(arguments);
    const std::lock_guard lock(mutex_);
    const auto entry =
        std::ranges::find_if(entries_, [&](const Entry& candidate) { return candidate.serves(signature); });
    if (entry == entries_.end()) {
      Graph recorded = record(f_, arguments);
      entries_.remove_if([](const Entry& old) { return old.is_stale(); });
      if (entries_.size() == options_.max_plans) entries_.pop_back();
      auto plan = std::make_shared<Plan>(recorded);
      entries_.push_front({std::move(signature), thread_modes(), std::move(recorded), std::move(plan)});
    } else {
      // A failed check leaves the count as it is, so the next call fails too.
      if (entry->is_in_doubt || is_due(entry->calls + 1)) check_unchanged(entry->recorded, record(f_, arguments));
      entry->is_in_doubt = false;
      ++entry->calls;
      entries_.splice(entries_.begin(), entries_, entry);
    }
    check_stand_ins(entries_.front().recorded, arguments);
    return entries_.front().plan;
  }

  bool is_due(std::uint64_t call) const {
    return options_.recheck == Recheck::always || (options_.recheck == Recheck::doubling && std::has_single_bit(call));
  }

  PackedFunction f_;
  CompileOptions options_;
  /// Recursive, since the function may ask about its own plans while it is recorded.
  mutable std::recursive_mutex mutex_;
  std::list<Entry> entries_;  ///< the most recently used first
};

CompiledFunction::CompiledFunction(std::function<Packed(const Packed&)> f, const CompileOptions& options)
    : cache_(std::make_shared<PlanCache>(std::move(f), options)) {}

Packed CompiledFunction::call(const Packed& arguments) const { return cache_->call(arguments); }
PlanSummary CompiledFunction::plan() const { return cache_->latest(); }
std::size_t CompiledFunction::plan_count() const { return cache_->size(); }
void CompiledFunction::recheck() const { cache_->recheck(); }

void Packing<Gradients>::pack(const Gradients& gradients, Packed& packed) {
  packed.structure.push_back(static_cast<std::int64_t>(gradients.size()));
  for (const auto& [key, gradient] : gradients) {
    packed.keys.push_back(key);
    packed.values.push_back(gradient.raw());
  }
}

Gradients Packing<Gradients>::unpack(Unpacker& from) {
  std::vector<Gradients::Entry> entries(static_cast<std::size_t>(from.next_number()));
  for (Gradients::Entry& entry : entries) entry = {from.next_key(), Tensor(from.next_value())};
  return Gradients(std::move(entries));
}

}  // namespace detail

std::string to_string(const PlanSummary& plan) {
  std::string text = detail::concat("plan on ", plan.device, ": ", plan.kernels.size(), " kernels, arena of ",
                                    plan.arena_bytes, " bytes\n");
  for (const std::string& kernel : plan.kernels) text += "  " + kernel + "\n";
  return text;
}

std::ostream& operator<<(std::ostream& out, const PlanSummary& plan) { return out << to_string(plan); }

}  // namespace kindling
