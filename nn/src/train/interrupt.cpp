#include "kindling/train/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <mutex>

namespace kindling::train {
namespace {

struct Handled {
  int signal;
  void (*handler)(int);
  struct sigaction previous;
};

void note_request(int number);
/// Unlike `SIG_IGN`, a handler does not pass to the programs that this one starts.
void ignore(int /*number*/) {}

constinit Handled handled[] = {{SIGINT, note_request, {}}, {SIGTERM, note_request, {}}, {SIGPIPE, ignore, {}}};
constinit std::atomic<bool> is_requested{false};
constinit std::mutex mutex;
constinit int guard_count = 0;

void note_request(int number) {
  is_requested = true;
  for (const auto& [signal, handler, previous] : handled) {
    if (signal == number) ::sigaction(signal, &previous, nullptr);
  }
}

}  // namespace

InterruptGuard::InterruptGuard() {
  const std::lock_guard lock(mutex);
  if (guard_count++ > 0) return;
  is_requested = false;
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  for (auto& [signal, handler, previous] : handled) {
    action.sa_handler = handler;
    ::sigaction(signal, nullptr, &previous);
    if (previous.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);
  }
}

InterruptGuard::~InterruptGuard() {
  const std::lock_guard lock(mutex);
  if (--guard_count > 0) return;
  for (const auto& [signal, handler, previous] : handled) ::sigaction(signal, &previous, nullptr);
}

bool InterruptGuard::requested() const { return is_requested; }

}  // namespace kindling::train
