#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

#include "kindling/train/history.hpp"

namespace kindling::train {

/// Writes numbers for `tensorboard --logdir FOLDER`.
class TensorBoardLog {
 public:
  /// Makes the folder if need be, and in it a new event file. TensorBoard reads a folder's files as one run.
  explicit TensorBoardLog(const std::string& folder);

  /// Appends the readings, as f32, and flushes them. Throws if they cannot be written.
  void add(std::int64_t step, const Readings& readings);

  const std::string& path() const { return path_; }

 private:
  void append_event(const std::string& fields);

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace kindling::train
