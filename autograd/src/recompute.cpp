// `checkpoint` builds the ordinary graph, and then empties its nodes. The first node that needs its saved values has
// the function run again, and the nodes of that run, made in the same order, supply them all. So whatever works through
// the ordinary graph works through a checkpoint: captured parameters, `grad`, hooks and higher derivatives.

#include "kindling/recompute.hpp"

#include <optional>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "src/op_node.hpp"

namespace kindling {
namespace detail {
namespace {

/// What a run saw of the mutable world.
struct Tape {
  std::vector<std::pair<CellRef, Array>> reads;
  std::vector<Draw> draws;
};

[[noreturn]] void throw_different(std::string_view where = "") {
  fail("checkpoint", "the function did something else when it was run again", where, "; it must repeat itself, so ",
       "change no captured number and no mode, such as train() or freeze(), between the forward and the backward pass");
}

class TapeWriter final : public Interceptor {
 public:
  explicit TapeWriter(Tape& tape) : tape_(tape) {}

  Array read(const CellRef& cell) override { return tape_.reads.emplace_back(cell, Interceptor::read(cell)).second; }
  Draw draw(const std::shared_ptr<Stream>& stream, std::uint64_t blocks) override {
    return tape_.draws.emplace_back(Interceptor::draw(stream, blocks));
  }

 private:
  Tape& tape_;
};

class TapeReader final : public Interceptor {
 public:
  explicit TapeReader(const Tape& tape) : tape_(tape) { Interceptor::fence(); }

  Array read(const CellRef& cell) override {
    if (reads_ == tape_.reads.size() || tape_.reads[reads_].first != cell) throw_different();
    return tape_.reads[reads_++].second;
  }
  void write(const CellRef& /*cell*/, const Array& /*value*/) override {}
  Draw draw(const std::shared_ptr<Stream>& /*stream*/, std::uint64_t /*blocks*/) override {
    if (draws_ == tape_.draws.size()) throw_different();
    return tape_.draws[draws_++];
  }

 private:
  const Tape& tape_;
  std::size_t reads_ = 0;
  std::size_t draws_ = 0;
};

class Recomputation final : public SavedSource, public std::enable_shared_from_this<Recomputation> {
 public:
  Recomputation(TensorFunction f, std::vector<Tensor> inputs) : f_(std::move(f)), inputs_(std::move(inputs)) {}

  Tensor run_first() {
    TapeWriter writer(tape_);
    NodeCollector collector;
    Tensor output = f_(inputs_);
    supply_.resize(collector.nodes.size());
    for (std::size_t i = 0; i < supply_.size(); ++i) {
      outlines_.push_back(collector.nodes[i]->outline());
      collector.nodes[i]->defer_to(shared_from_this(), i);
    }
    return output;
  }

  SavedValues take(std::size_t number) override {
    const std::lock_guard lock(mutex_);
    if (!supply_[number]) run_again();
    return std::exchange(supply_[number], std::nullopt).value_or(SavedValues());
  }

 private:
  void run_again() {
    const EnableGrad tracking;
    const ModeGuard as_before(&Modes::decompose, decompose_);
    const Autocast autocast(autocast_);
    TapeReader reader(tape_);
    const TemporaryHooks hooks;  // Those of the first run are still there.
    NodeCollector collector;
    f_(inputs_);
    if (collector.nodes.size() != outlines_.size()) throw_different();
    for (std::size_t i = 0; i < outlines_.size(); ++i) {
      if (collector.nodes[i]->outline() != outlines_[i]) throw_different(concat(", at ", outlines_[i].op.name()));
    }
    for (std::size_t i = 0; i < supply_.size(); ++i) supply_[i] = collector.nodes[i]->saved_values();
  }

  TensorFunction f_;
  std::vector<Tensor> inputs_;
  bool decompose_ = thread_modes().decompose;
  DType autocast_ = thread_modes().autocast;
  Tape tape_;
  std::vector<Outline> outlines_;
  std::mutex mutex_;
  std::vector<std::optional<SavedValues>> supply_;
};

}  // namespace
}  // namespace detail

Tensor checkpoint(TensorFunction f, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return f(inputs);
  return std::make_shared<detail::Recomputation>(std::move(f), inputs)->run_first();
}

}  // namespace kindling
