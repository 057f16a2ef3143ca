#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kindling/detail/op_table.hpp"
#include "kindling/profiler.hpp"

namespace kindling::detail {

/// What a `Profiler` has seen.
class KernelLog {
 public:
  using Clock = std::chrono::steady_clock;

  struct Call {
    std::size_t row;
    Clock::duration start, length;
  };

  KernelLog() : outer_(std::exchange(current, this)) {}
  KernelLog(const KernelLog&) = delete;
  KernelLog& operator=(const KernelLog&) = delete;
  ~KernelLog();

  /// Runs `kernel`, and notes the call.
  template <class Kernel>
  void time(std::string_view name, Inputs inputs, Inputs outputs, const Kernel& kernel) {
    const Clock::time_point start = Clock::now();
    kernel();
    add(name, inputs, outputs, start, Clock::now() - start);
  }
  void add(std::string_view name, Inputs inputs, Inputs outputs, Clock::time_point start, Clock::duration length);

  /// This thread's, if it has one.
  static inline constinit thread_local KernelLog* current = nullptr;

  std::vector<ProfileRow> rows;
  std::vector<Call> calls;

 private:
  KernelLog* outer_;
  Clock::time_point began_ = Clock::now();
  std::map<std::pair<std::string, std::string>, std::size_t> row_numbers_;
};

}  // namespace kindling::detail
