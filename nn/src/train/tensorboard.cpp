// An event file is a row of records. Each is a length, its checksum, an `Event` in Protocol Buffers' encoding, and that
// one's checksum.

#include "kindling/train/tensorboard.hpp"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/text_file.hpp"

namespace kindling::train {
namespace {

using detail::concat;
using detail::printable;

// The first byte of a field is its number and its encoding.
constexpr char event_wall_time = 0x09;
constexpr char event_step = 0x10;
constexpr char event_file_version = 0x1A;
constexpr char event_summary = 0x2A;
constexpr char summary_value = 0x0A;
constexpr char value_tag = 0x0A;
constexpr char value_number = 0x15;

template <class Unsigned>
std::string little_endian(Unsigned number) {
  std::string bytes;
  for (std::size_t i = 0; i < sizeof number; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string with_length(char field, const std::string& bytes) { return field + varint(bytes.size()) + bytes; }

/// The bytes and their CRC-32C, rotated and offset as the format asks.
std::string with_checksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78;
  }
  return bytes + little_endian<std::uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8);
}

std::timespec wall_time() {
  std::timespec now{};
  std::timespec_get(&now, TIME_UTC);
  return now;
}

/// TensorBoard reads files in the order of their names, so the time in one has all its digits.
std::string new_file_name() {
  static std::atomic<unsigned> serial{0};
  const auto [seconds, nanoseconds] = wall_time();
  return concat("events.out.tfevents.", seconds, '.', concat(1'000'000'000 + nanoseconds).substr(1), '.', ::getpid(),
                '.', serial++);
}

[[noreturn]] void throw_unwritable(const std::string& path) {
  const char* reason = std::strerror(errno);
  detail::fail("TensorBoardLog", "cannot write ", printable(path), ": ", reason);
}

}  // namespace

TensorBoardLog::TensorBoardLog(const std::string& folder)
    : path_(folder + '/' + new_file_name()), file_(nullptr, std::fclose) {
  detail::create_folders("TensorBoardLog", folder);
  file_.reset(std::fopen(path_.c_str(), "wxe"));
  if (!file_) throw_unwritable(path_);
  append_event(with_length(event_file_version, "brain.Event:2"));
}

void TensorBoardLog::add(std::int64_t step, const Readings& readings) {
  std::string summary;
  for (const auto& [name, value] : readings) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    summary += with_length(summary_value, with_length(value_tag, printable(name)) + value_number + little_endian(bits));
  }
  append_event(event_step + varint(static_cast<std::uint64_t>(step)) + with_length(event_summary, summary));
}

void TensorBoardLog::append_event(const std::string& fields) {
  const auto [seconds, nanoseconds] = wall_time();
  const double now = static_cast<double>(seconds) + 1e-9 * static_cast<double>(nanoseconds);
  const std::string event = event_wall_time + little_endian(std::bit_cast<std::uint64_t>(now)) + fields;
  const std::string record = with_checksum(little_endian<std::uint64_t>(event.size())) + with_checksum(event);
  if (std::fwrite(record.data(), record.size(), 1, file_.get()) != 1 || std::fflush(file_.get()) != 0)
    throw_unwritable(path_);
}

}  // namespace kindling::train
