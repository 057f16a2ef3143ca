#include "capture/kept_copies.hpp"

#include <utility>

namespace kindling::detail {

KeptCopies::KeptCopies(Hardware& hardware, std::vector<Instruction> refreshes, std::span<const Graph::CellUse> cells) {
  for (const Instruction& refresh : refreshes) {
    cells_.push_back(cells[Placeholder::of(refresh.inputs[0]).index].cell);
    schedule_.cells.push_back(refresh.inputs[0].storage);
    Storage& copy = *refresh.outputs[0].storage;
    copy.data = buffers_.emplace_back(hardware.allocate(copy.bytes))->data;
  }
  schedule_.instructions = std::move(refreshes);
  executable_ = hardware.prepare(schedule_);
}

void KeptCopies::refresh() {
  if (changes() - cells_.size() != changes_when_fresh_) executable_->run();
}

void KeptCopies::mark_fresh() { changes_when_fresh_ = changes(); }

std::uint64_t KeptCopies::changes() const {
  std::uint64_t total = 0;
  for (const CellRef& cell : cells_) total += cell->changes();
  return total;
}

}  // namespace kindling::detail
