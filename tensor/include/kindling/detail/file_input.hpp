#pragma once

// What the readers of checkpoints and data files share.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "kindling/detail/fail.hpp"
#include "kindling/value.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace kindling::detail {

/// Why a file cannot be read or written. The public function that catches it adds its own name and the file's.
class FileFault : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void reject(const Parts&... cause) {
  throw FileFault(concat(cause...));
}

/// Rejects with the system's words for `errno`.
[[noreturn]] void reject_with_errno();

/// Text from a file, made safe for a message: control characters and broken UTF-8 escaped, and cut short if long.
std::string printable(std::string_view text);

/// A dense layout for the sizes that a file gives `what`. Rejects them if they are too many or too large.
Layout checked_layout(std::string_view what, std::span<const std::uint64_t> sizes, DType dtype);

/// A CPU tensor for a reader to fill.
Value allocate_on_host(const Layout& layout);

/// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

/// A regular file, open for reading at any position.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  std::uint64_t size() const { return size_; }
  /// Reads exactly `count` bytes.
  void read(std::uint64_t position, void* to, std::size_t count) const;
  int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

/// A file's contents from start to end, inflated if it is gzipped.
class InflatingReader {
 public:
  explicit InflatingReader(const InputFile& file);

  /// Returns how many bytes it read: fewer than `count` only at the end, once gzip's checksum has been verified.
  std::size_t read(void* to, std::size_t count);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
};

}  // namespace kindling::detail
