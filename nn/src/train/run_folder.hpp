#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kindling/checkpoint.hpp"
#include "kindling/train/history.hpp"
#include "kindling/train/tensorboard.hpp"
#include "src/train/traits.hpp"

namespace kindling::train {

/// The files of a run. After an epoch the logs are written, then the last checkpoint, then the best. A run that dies
/// before the second does the epoch again, and one that dies before the third has those weights in the last checkpoint.
class RunFolder {
 public:
  /// Makes the folder if need be. `parts` are the whole run, and `weights` what is kept of the best epoch.
  RunFolder(std::string path, Checkpoint parts, Checkpoint weights, std::vector<Trait> traits);

  /// Whether there is a last checkpoint.
  bool has_run() const { return has_run_; }
  std::string last_path() const { return path_of("last.safetensors"); }

  /// Loads the run, if there is one. Throws if it does not fit, or if only its best checkpoint is left.
  void resume() const;
  /// For weights that are those of the best epoch: saves them, unless the best checkpoint has them.
  void mend_best(std::int64_t epoch) const;
  /// Throws unless `load_best` would work.
  void require_best(std::int64_t epoch) const;
  /// Throws unless the best checkpoint is of this epoch.
  void load_best(std::int64_t epoch) const;

  void log(std::int64_t epoch, const Readings& readings, const History& history);
  void save_last();
  void save_best(std::int64_t epoch) const;

 private:
  std::string path_of(const char* name) const { return path_ + '/' + name; }
  std::string best_path() const { return path_of("best.safetensors"); }
  void require_same_traits() const;
  std::int64_t epoch_of_best() const;

  std::string path_;
  Checkpoint parts_;
  Checkpoint weights_;
  std::vector<Trait> traits_;
  bool has_run_;
  std::optional<TensorBoardLog> events_;
};

}  // namespace kindling::train
