#pragma once

// What the readers of checkpoints and data files share.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "kindling/detail/escaping.hpp"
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

/// Bytes that can only be read in order.
class ByteStream {
 public:
  ByteStream() = default;
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  virtual ~ByteStream() = default;

  /// Returns how many bytes it read: fewer than `count` only at the end, once any checksum has been verified.
  virtual std::size_t read(void* to, std::size_t count) = 0;
};

/// A file's contents from start to end, inflated if it is gzipped.
class InflatingReader final : public ByteStream {
 public:
  explicit InflatingReader(const InputFile& file);

  std::size_t read(void* to, std::size_t count) override;

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
};

/// The most that the compressed contents of one file may come to.
inline constexpr std::uint64_t max_inflated_bytes = std::uint64_t{64} << 30;

/// Reads a tensor whose elements are the rest of a stream, which takes `stored_bytes` on the disk. Memory starts at a
/// size that those justify, and grows only as data arrives to bear `layout` out.
Value read_elements(ByteStream& stream, std::uint64_t stored_bytes, const Layout& layout, std::endian byte_order);

/// Turns every byte that is not 0 into 1.
void normalize_bools(std::span<std::byte> bytes);

}  // namespace kindling::detail
