#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace kindling {
namespace detail {

class KernelLog;

}  // namespace detail

/// All the calls of one kernel with one set of shapes.
struct ProfileRow {
  std::string name = {};    ///< an op, or "fused[…]" with its ops
  std::string shapes = {};  ///< of its tensor inputs
  std::int64_t calls = 0;
  double seconds = 0;
  std::size_t bytes = 0;  ///< read and written
};

/// While one is alive, it times the kernels that its thread runs, eagerly or in compiled functions. Of several, the
/// innermost does. Print it for a table. A GPU's kernels then run one at a time, each in an NVTX range.
class [[nodiscard]] Profiler {
 public:
  [[nodiscard]] Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// The most time first.
  std::vector<ProfileRow> rows() const;
  /// Writes the first million calls as a timeline for Perfetto or chrome://tracing. Throws if it cannot.
  void save_chrome_trace(const std::string& path) const;

 private:
  std::unique_ptr<detail::KernelLog> log_;
};

std::string to_string(const Profiler& profiler);
std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

}  // namespace kindling
