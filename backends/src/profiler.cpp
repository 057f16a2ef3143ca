#include "kindling/profiler.hpp"

#include <algorithm>
#include <functional>
#include <iomanip>
#include <sstream>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/text_file.hpp"
#include "src/kernel_log.hpp"

namespace kindling {
namespace {

double microseconds(detail::KernelLog::Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

Profiler::Profiler() : log_(std::make_unique<detail::KernelLog>()) {}
Profiler::~Profiler() = default;

std::vector<ProfileRow> Profiler::rows() const {
  std::vector<ProfileRow> sorted = log_->rows;
  std::ranges::sort(sorted, std::greater(), &ProfileRow::seconds);
  return sorted;
}

void Profiler::save_chrome_trace(const std::string& path) const {
  std::ostringstream file;
  file.exceptions(std::ios::badbit);
  file.imbue(std::locale::classic());
  file << std::fixed << std::setprecision(3) << R"({"traceEvents": [)";
  for (const char* separator = "\n"; const auto& [number, start, length] : log_->calls) {
    const ProfileRow& row = log_->rows[number];
    const std::string name = detail::json_string(detail::printable(row.name));  // a CustomOp's may hold anything
    file << std::exchange(separator, ",\n") << R"({"ph": "X", "pid": 0, "tid": 0, "name": )" << name << R"(, "ts": )"
         << microseconds(start) << R"(, "dur": )" << microseconds(length) << R"(, "args": {"shapes": )"
         << detail::json_string(row.shapes) << "}}";
  }
  file << "\n]}\n";
  detail::write_text("save_chrome_trace", path, file.view());
}

std::string to_string(const Profiler& profiler) {
  const std::vector<ProfileRow> rows = profiler.rows();
  double total = 0;
  for (const ProfileRow& row : rows) total += row.seconds;
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << "  share        ms     calls   us/call        MB  kernel\n" << std::fixed << std::setprecision(1);
  for (const auto& [name, shapes, calls, seconds, bytes] : rows) {
    text << std::setw(6) << 100 * seconds / total << '%' << std::setw(10) << 1e3 * seconds << std::setw(10) << calls
         << std::setw(10) << 1e6 * seconds / static_cast<double>(calls) << std::setw(10)
         << static_cast<double>(bytes) / 1e6 << "  " << name << ' ' << shapes << '\n';
  }
  return text.str();
}

std::ostream& operator<<(std::ostream& out, const Profiler& profiler) { return out << to_string(profiler); }

}  // namespace kindling
