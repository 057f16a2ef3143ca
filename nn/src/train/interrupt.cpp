#include "kindling/train/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <mutex>

namespace kindling::train {
namespace {

struct Handled {
  int signal;
  struct sigaction previous;
};

constinit Handled handled[] = {{SIGINT, {}}, {SIGTERM, {}}};
constinit std::atomic<bool> is_requested{false};
constinit std::mutex mutex;
constinit int guard_count = 0;

void note_request(int number) {
  is_requested = true;
  for (const auto& [signal, previous] : handled) {
    if (signal == number) ::sigaction(signal, &previous, nullptr);
  }
}

}  // namespace

InterruptGuard::InterruptGuard() {
  const std::lock_guard lock(mutex);
  if (guard_count++ > 0) return;
  is_requested = false;
  struct sigaction action = {};
  action.sa_handler = note_request;
  action.sa_flags = SA_RESTART;
  for (auto& [signal, previous] : handled) {
    ::sigaction(signal, nullptr, &previous);
    if (previous.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);
  }
}

InterruptGuard::~InterruptGuard() {
  const std::lock_guard lock(mutex);
  if (--guard_count > 0) return;
  for (const auto& [signal, previous] : handled) ::sigaction(signal, &previous, nullptr);
}

bool InterruptGuard::requested() const { return is_requested; }

}  // namespace kindling::train
