#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace kindling::test {

/// A child process. Its standard input stays open and empty, and it is killed at the end of the scope at the latest.
class Process {
 public:
  Process(const std::string& program, std::vector<std::string> arguments);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// The next line of its output; nothing once it has ended.
  std::optional<std::string> read_line();
  /// Sends SIGKILL, and tells whether that is what ended it.
  bool kill();
  /// Waits for it, and tells whether it exited with 0.
  bool succeeds();

 private:
  int wait();

  pid_t id_ = 0;
  int socket_ = -1;
};

}  // namespace kindling::test
