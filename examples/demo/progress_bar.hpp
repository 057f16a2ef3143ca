#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <kindling/kindling.hpp>
#include <string>
#include <utility>

/// One line for an epoch, with its mean loss. On a terminal it is a bar that fills; elsewhere it appears at the end.
class ProgressBar {
 public:
  ProgressBar(std::string label, std::int64_t steps) : label_(std::move(label)), steps_(steps) {}

  /// The losses add up on their device and are read only to draw, so a GPU is seldom kept waiting.
  void advance(const kindling::Tensor& loss) {
    loss_sum_ = done_++ == 0 ? loss : loss_sum_ + loss;
    if (done_ == steps_ || (on_terminal_ && Clock::now() - drawn_ > std::chrono::milliseconds(50))) draw();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int width = 30;

  void draw() {
    const double loss = loss_sum_.item() / static_cast<double>(done_);
    drawn_ = Clock::now();
    std::printf("%s%-11s", on_terminal_ ? "\r" : "", label_.c_str());
    if (on_terminal_) std::printf(" [%-*s]", width, std::string(width * done_ / steps_, '#').c_str());
    std::printf("  loss %.4f  %.2f s", loss, std::chrono::duration<double>(drawn_ - started_).count());
    if (done_ == steps_) std::putchar('\n');
    std::fflush(stdout);
  }

  std::string label_;
  std::int64_t steps_;
  std::int64_t done_ = 0;
  kindling::Tensor loss_sum_;
  bool on_terminal_ = isatty(STDOUT_FILENO) != 0;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_;
};
