#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "kindling/train/metrics.hpp"

namespace kindling::train {

struct ProgressOptions {
  Metrics metrics = {};        ///< to show. They are read only to draw, so a GPU is seldom kept waiting
  std::int64_t initial = 0;    ///< steps that were done before
  std::FILE* output = stdout;  ///< null for silence
  std::optional<double> interval = std::nullopt;  ///< seconds between updates: 0.1 on a terminal, and else 30
  bool plain = false;                             ///< treat a terminal as a file
};

/// Shows how far a loop has come, its rate, the time left and its metrics. On a terminal that is one line with a bar,
/// which is redrawn; elsewhere it is plain lines.
class ProgressBar {
 public:
  ProgressBar(const std::string& label, std::int64_t total, ProgressOptions options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Ends a line that was left unfinished.
  ~ProgressBar();

  /// Counts steps, and draws the bar if that is due.
  void advance(std::int64_t steps = 1);
  /// Stops the clock until the next `advance`, and erases an unfinished line, so that other code can print.
  void pause();
  /// Leaves a last line, with the time taken and the metrics, or with these readings in their place.
  void finish();
  void finish(const Readings& readings);

 private:
  void draw(const Readings& readings, bool is_last);

  std::string label_;
  std::int64_t total_;
  ProgressOptions options_;
  bool on_terminal_;
  bool line_is_open_ = false;
  std::int64_t done_;
  double started_;  ///< in seconds, as are the next two
  double drawn_;
  std::optional<double> paused_;
};

}  // namespace kindling::train
