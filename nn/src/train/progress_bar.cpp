#include "kindling/train/progress_bar.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "src/settings.hpp"
#include "src/train/numbers.hpp"

namespace kindling::train {
namespace {

using detail::concat;

constexpr const char* restart_line = "\r\x1b[K";

double seconds_now() {
  std::timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return stream != nullptr && ::isatty(::fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::int64_t columns_of(std::FILE* terminal) {
  winsize size{};
  return ::ioctl(::fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string duration(double seconds) {
  if (seconds < 59.95) return fixed(seconds, 1) + " s";
  const auto whole = static_cast<std::int64_t>(std::min(seconds + 0.5, 1e15));
  return whole < 3600 ? concat(whole / 60, " min ", whole % 60, " s")
                      : concat(whole / 3600, " h ", whole / 60 % 60, " min");
}

std::string rate(double steps_per_second) {
  if (steps_per_second < 1) return fixed(1 / steps_per_second, 1) + " s/it";
  return fixed(steps_per_second, steps_per_second < 100 ? 1 : 0) + " it/s";
}

std::string joined(const std::vector<std::string>& figures) {
  std::string text;
  for (const std::string& figure : figures) text += "  " + figure;
  return text;
}

/// A line with a bar, which must not wrap if it is to be redrawn. Short of room the bar shrinks, then the first figure
/// goes, since the bar tells as much, and then the others from the end. No character is wider than its bytes are many.
std::string with_bar(const std::string& label, double share, std::vector<std::string> figures, std::int64_t columns) {
  constexpr std::int64_t least = 10;
  const auto room = [&] { return columns - std::ssize(concat(label, " []", joined(figures))); };
  if (room() < least) figures.erase(figures.begin());
  while (room() < least && !figures.empty()) figures.pop_back();
  if (room() < least) return concat(static_cast<int>(100 * share), '%');
  const std::int64_t width = std::min(room() / least * least, 3 * least);
  const auto filled = static_cast<std::int64_t>(share * static_cast<double>(width));
  return concat(label, " [", std::string(filled, '#'), std::string(width - filled, '-'), ']', joined(figures));
}

}  // namespace

ProgressBar::ProgressBar(const std::string& label, std::int64_t total, ProgressOptions options)
    : label_(detail::printable(label)),
      total_(at_least(0, "ProgressBar", "total", total)),
      options_(std::move(options)),
      on_terminal_(!options_.plain && is_terminal(options_.output)),
      done_(at_least(0, "ProgressBar", "initial", options_.initial)),
      started_(seconds_now()),
      drawn_(started_) {
  options_.interval = not_negative("ProgressBar", "interval", options_.interval.value_or(on_terminal_ ? 0.1 : 30));
}

ProgressBar::~ProgressBar() {
  if (line_is_open_) std::fputc('\n', options_.output);
}

void ProgressBar::advance(std::int64_t steps) {
  done_ += at_least(0, "ProgressBar", "steps", steps);
  if (paused_) started_ += seconds_now() - *std::exchange(paused_, std::nullopt);
  if (options_.output != nullptr && seconds_now() - drawn_ >= *options_.interval) draw(read(options_.metrics), false);
}

void ProgressBar::pause() {
  if (!paused_) paused_ = seconds_now();
  if (!std::exchange(line_is_open_, false)) return;
  std::fputs(restart_line, options_.output);
  std::fflush(options_.output);
}

void ProgressBar::finish() { finish(read(options_.metrics)); }

void ProgressBar::finish(const Readings& readings) {
  if (options_.output != nullptr) draw(readings, true);
}

void ProgressBar::draw(const Readings& readings, bool is_last) {
  drawn_ = seconds_now();  // By now the readings have waited for the steps that a GPU had queued.
  const double elapsed = paused_.value_or(drawn_) - started_;
  const double speed = static_cast<double>(done_ - options_.initial) / std::max(elapsed, 1e-9);
  const auto to_do = static_cast<double>(std::max<std::int64_t>(total_ - done_, 0));
  std::vector<std::string> figures = {concat(done_, '/', total_)};
  if (speed > 0)
    figures.insert(figures.end(), {rate(speed), is_last ? duration(elapsed) : duration(to_do / speed) + " left"});
  for (const auto& [name, value] : readings) figures.push_back(concat(detail::printable(name), ' ', brief(value)));

  line_is_open_ = on_terminal_ && !is_last;
  const double share = to_do > 0 ? static_cast<double>(done_) / static_cast<double>(total_) : 1;
  const std::string line = line_is_open_ ? with_bar(label_, share, figures, columns_of(options_.output) - 1)
                                         : label_ + joined(figures) + '\n';
  std::fputs(concat(on_terminal_ ? restart_line : "", line).c_str(), options_.output);
  std::fflush(options_.output);
}

}  // namespace kindling::train
