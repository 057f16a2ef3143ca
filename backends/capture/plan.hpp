#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/graph.hpp"
#include "capture/kept_copies.hpp"
#include "kindling/compile.hpp"
#include "kindling/detail/hardware.hpp"

namespace kindling::detail {

/// A recording that has been planned and given memory. It runs on one piece of hardware: the GPU, if the recording used
/// one. Arguments and constants are brought there, and results are taken to where the function left them.
class Plan {
 public:
  explicit Plan(const Graph& recorded);

  /// Calls from several threads take turns.
  Packed run(const Packed& arguments);

  PlanSummary summary() const;

 private:
  void give_memory();
  Array on_hardware(const Array& x) const;
  void execute();
  Packed collect(const Packed& arguments, std::span<const StorageRef> fresh) const;

  Graph graph_;
  Hardware& hardware_;
  Schedule schedule_;
  StorageRef arena_;
  std::vector<Array> constants_;
  std::vector<const Graph::CellUse*> read_cells_;
  std::vector<const Graph::CellUse*> written_cells_;  ///< in the order in which they are locked
  std::vector<Generator::Position> positions_;
  std::unique_ptr<Executable> executable_;
  std::optional<KeptCopies> kept_;
  std::mutex mutex_;
};

}  // namespace kindling::detail
