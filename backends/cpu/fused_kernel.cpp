#include "cpu/fused_kernel.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "cpu/memory.hpp"
#include "cpu/tiles.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cpu {
namespace {

using Extent = Fusion::Extent;

constexpr std::int64_t least_tiles_in_a_part = 8;
constexpr std::int64_t most_parts = 64;
/// About as many multiply-adds as take the time of one step on one element.
constexpr double work_per_step = 8;

std::int64_t bytes_of(DType dtype, std::int64_t count) { return count * static_cast<std::int64_t>(size_of(dtype)); }

/// After how many elements a walk repeats itself; 0 if it does not.
std::int64_t period_of(const IndexSpace<1>& walk) {
  if (walk.rank > 2 || (walk.strides[0][walk.rank - 1] != 0)) return 0;
  return walk.rank == 1 ? 1 : walk.sizes[0];
}

/// Where no sum sets the length of a row, that of a vector which is broadcast over the rows serves best.
std::int64_t row_length_for(const Instruction& instruction) {
  std::int64_t length = instruction.fusion->length;
  for (const Value& x : instruction.inputs) {
    const std::int64_t period = period_of({x.shape, {x.strides}});
    if (length == 1 && period > 1 && period <= longest_fused_row) length = period;
  }
  return length;
}

}  // namespace

/// Turns the steps into actions, and gives each value a place. A buffer is used again after its last reader.
class FusedKernel::Builder {
 public:
  explicit Builder(FusedKernel& kernel)
      : kernel_(kernel), inputs_(kernel.instruction_.inputs.size()), steps_(kernel.fusion_.steps.size()) {
    const std::vector<Fusion::Step>& steps = kernel.fusion_.steps;
    for (const Fusion::Step& step : steps) {
      for (const Fusion::Source& source : step.sources) ++place_of(source).reads_left;
    }
    for (std::size_t i = 0; i < steps.size(); ++i) add(steps[i], steps_[i]);
  }

 private:
  struct Buffer {
    std::int64_t offset, bytes;
  };

  struct Place {
    std::optional<Slot> slot;
    std::optional<Buffer> buffer;  ///< if it is to be given back
    int reads_left = 0;
  };

  Place& place_of(const Fusion::Source& source) { return (source.is_step ? steps_ : inputs_)[source.index]; }
  std::int64_t count(bool is_for_rows) const { return is_for_rows ? kernel_.tile_ / kernel_.length_ : kernel_.tile_; }

  Buffer fresh_buffer(std::int64_t bytes) {
    return {std::exchange(kernel_.workspace_bytes_, kernel_.workspace_bytes_ + ceil_div(bytes, 64) * 64), bytes};
  }

  /// The latest to be given back is the likeliest to be in L1.
  Buffer buffer(std::int64_t bytes) {
    const auto found = std::ranges::find(free_.rbegin(), free_.rend(), bytes, &Buffer::bytes);
    if (found == free_.rend()) return fresh_buffer(bytes);
    const Buffer taken = *found;
    free_.erase(std::next(found).base());
    return taken;
  }

  Action gather(Slot to, Slot from, DType dtype, bool is_for_rows, const IndexSpace<1>& walk) {
    kernel_.walks_.push_back(walk);
    return {Action::Kind::gather, is_for_rows, dtype, to, {from}, nullptr, kernel_.walks_.size() - 1};
  }

  Slot load(const Value& x, bool is_for_rows, Place& place) {
    const IndexSpace<1> walk(x.shape, {x.strides});
    const std::int64_t bytes = bytes_of(x.dtype, count(is_for_rows));
    if (walk.rank == 1 && walk.strides[0][0] == 1) return {&x, 0, bytes};
    const bool is_constant = period_of(walk) != 0 && count(is_for_rows) % period_of(walk) == 0;
    if (!is_constant) place.buffer = buffer(bytes);
    const Slot slot{nullptr, (place.buffer ? *place.buffer : fresh_buffer(bytes)).offset};
    (is_constant ? kernel_.once_ : kernel_.each_tile_).push_back(gather(slot, {&x}, x.dtype, is_for_rows, walk));
    return slot;
  }

  /// A buffer that is free again after this step is added to `spent`.
  Slot read(const Fusion::Source& source, bool is_for_rows, std::vector<Buffer>& spent) {
    Place& place = place_of(source);
    if (!place.slot) place.slot = load(kernel_.instruction_.inputs[source.index], is_for_rows, place);
    if (--place.reads_left == 0 && place.buffer) spent.push_back(*place.buffer);
    const Fusion::Step* origin = source.is_step ? &kernel_.fusion_.steps[source.index] : nullptr;
    if (!origin || is_for_rows || origin->extent != Extent::rows) return *place.slot;

    const Slot repeated{nullptr, spent.emplace_back(buffer(bytes_of(origin->result, kernel_.tile_))).offset};
    const IndexSpace<1> walk({count(true), kernel_.length_}, {Strides{1, 0}});
    kernel_.each_tile_.push_back(gather(repeated, *place.slot, origin->result, false, walk));
    return repeated;
  }

  void add(const Fusion::Step& step, Place& place) {
    Action action{Action::Kind::apply, step.extent == Extent::rows && !step.is_sum(), step.operand, {}};
    std::vector<Buffer> spent;
    for (std::size_t i = 0; i < step.sources.size(); ++i)
      action.from[i] = read(step.sources[i], action.is_for_rows, spent);
    const Value* output = step.output ? &kernel_.instruction_.outputs[*step.output] : nullptr;

    if (step.extent == Extent::columns || step.extent == Extent::total) {
      const std::int64_t sums = step.extent == Extent::total ? 1 : kernel_.length_;
      action.kind = step.extent == Extent::total ? Action::Kind::add_total : Action::Kind::add_columns;
      action.to = {output, std::exchange(kernel_.sum_bytes_, kernel_.sum_bytes_ + 64 * ceil_div(sums, 8))};
      const std::int64_t terms = kernel_.fusion_.count / sums;
      if (step.id == OpId::mean) action.divisor = static_cast<double>(terms);
    } else {
      const std::int64_t bytes = bytes_of(step.result, count(step.extent == Extent::rows));
      if (!output) place.buffer = buffer(bytes);
      place.slot = action.to = place.buffer ? Slot{nullptr, place.buffer->offset} : Slot{output, 0, bytes};
      if (step.is_sum()) action.kind = Action::Kind::sum_rows;
      if (step.id == OpId::mean) action.divisor = static_cast<double>(kernel_.length_);
      if (!step.is_sum()) action.loop = loop_of(step.id, step.operand, step.result);
    }
    kernel_.each_tile_.push_back(action);
    free_.insert(free_.end(), spent.begin(), spent.end());
  }

  FusedKernel& kernel_;
  std::vector<Place> inputs_, steps_;
  std::vector<Buffer> free_;
};

FusedKernel::FusedKernel(const Instruction& instruction)
    : instruction_(instruction),
      fusion_(*instruction.fusion),
      length_(row_length_for(instruction)),
      tile_(std::min(std::max<std::int64_t>(tile_size / length_, 1) * length_, fusion_.count)),
      tiles_(ceil_div(fusion_.count, tile_)),
      parts_(std::clamp<std::int64_t>(tiles_ / least_tiles_in_a_part, 1, most_parts)) {
  const Builder builder(*this);
}

void FusedKernel::perform(const Action& action, std::int64_t tile, std::byte* workspace, std::byte* sums) const {
  const auto at = [=](const Slot& slot) {
    return (slot.tensor ? slot.tensor->data() : workspace) + slot.offset + tile * slot.advance;
  };
  const std::int64_t elements = std::min(tile_, fusion_.count - tile * tile_);
  const std::int64_t count = action.is_for_rows ? elements / length_ : elements;
  const auto dtype = static_cast<int>(action.dtype);
  switch (action.kind) {
    case Action::Kind::apply: {
      const void* const operands[] = {at(action.from[0]), at(action.from[1]), at(action.from[2])};
      return action.loop(at(action.to), operands, count);
    }
    case Action::Kind::gather: {
      // A walk covers the whole of an input, but only the present tile of a step.
      const bool is_input = action.from[0].tensor && action.from[0].advance == 0;
      const std::int64_t first = is_input ? tile * (action.is_for_rows ? tile_ / length_ : tile_) : 0;
      return gather_tile(at(action.to), at(action.from[0]), action.dtype, walks_[action.walk], first, count);
    }
    case Action::Kind::sum_rows:
      return kernels().sum_rows[dtype](at(action.to), at(action.from[0]), count / length_, length_, action.divisor);
    case Action::Kind::add_columns:
      return kernels().add_columns[dtype](sums + action.to.offset, at(action.from[0]), count / length_, length_,
                                          length_);
    case Action::Kind::add_total:
      return kernels().add_columns[dtype](sums + action.to.offset, at(action.from[0]), count, 1, 1);
  }
}

void FusedKernel::finish_sums(const std::byte* sums) const {
  for (const Action& action : each_tile_) {
    if (action.kind != Action::Kind::add_columns && action.kind != Action::Kind::add_total) continue;
    visit_accumulator(OpId::sum, action.dtype, [&]<class R> {
      const Value& output = *action.to.tensor;
      for (std::int64_t i = 0, count = output.numel(); i < count; ++i) {
        typename R::State total = 0;
        for (std::int64_t part = 0; part < parts_; ++part)
          total += reinterpret_cast<const typename R::State*>(sums + part * sum_bytes_ + action.to.offset)[i];
        output.data<typename R::Output>()[i] = R::finish(total, action.divisor);
      }
    });
  }
}

void FusedKernel::run() const {
  std::optional<Workspace<std::byte>> all_sums;
  if (sum_bytes_ > 0) all_sums.emplace(parts_ * sum_bytes_);
  const double work = work_per_step * static_cast<double>(fusion_.count) * static_cast<double>(each_tile_.size());
  share_with_workspace(parts_, work, workspace_bytes_ / 4, [&](std::int64_t part, float* floats) {
    auto* workspace = reinterpret_cast<std::byte*>(floats);
    std::byte* sums = all_sums ? all_sums->data() + part * sum_bytes_ : nullptr;
    std::fill_n(sums, sum_bytes_, std::byte{0});
    for (const Action& action : once_) perform(action, 0, workspace, sums);
    for (std::int64_t tile = part * tiles_ / parts_, end = (part + 1) * tiles_ / parts_; tile < end; ++tile) {
      for (const Action& action : each_tile_) perform(action, tile, workspace, sums);
    }
  });
  if (all_sums) finish_sums(all_sums->data());
}

}  // namespace kindling::detail::cpu
