#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "capture/graph.hpp"
#include "kindling/detail/hardware.hpp"

namespace kindling::detail {

/// The memory of a plan's `kept` placeholders, which are copies of cells that each run leaves for the next.
class KeptCopies {
 public:
  KeptCopies(Hardware& hardware, std::vector<Instruction> refreshes, std::span<const Graph::CellUse> cells);

  /// Makes the copies anew unless the run in hand is the only one to have changed the cells since `mark_fresh`. Both
  /// need the cells locked, and their placeholders pointed.
  void refresh();
  void mark_fresh();

 private:
  std::uint64_t changes() const;

  std::vector<CellRef> cells_;
  std::vector<StorageRef> buffers_;
  Schedule schedule_;
  std::unique_ptr<Executable> executable_;
  std::optional<std::uint64_t> changes_when_fresh_;
};

}  // namespace kindling::detail
