#pragma once

// The fixed parts of a zip archive's records, byte for byte. An archive is:
//
//   for each member:  LocalHeader, name, extra fields, contents
//   for each member:  DirectoryEntry, name, extra fields, comment
//   perhaps:          End64, End64Locator
//   End, comment
//
// A number that is too large for its field fills that with ones, and moves to a zip64 extra field or to End64.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace kindling::detail::zip {

/// A little-endian number that needs no alignment.
template <class T>
class Unaligned {
 public:
  constexpr Unaligned(T number = 0) : bytes_(std::bit_cast<Bytes>(number)) {}
  constexpr operator T() const { return std::bit_cast<T>(bytes_); }

 private:
  using Bytes = std::array<std::byte, sizeof(T)>;
  Bytes bytes_;
};

using U16 = Unaligned<std::uint16_t>;
using U32 = Unaligned<std::uint32_t>;
using U64 = Unaligned<std::uint64_t>;

inline constexpr std::uint32_t moved_to_zip64 = 0xFFFF'FFFF;
inline constexpr std::uint16_t zip64_version = 45;
inline constexpr std::uint16_t encrypted_flag = 1 << 0;
inline constexpr std::uint16_t utf8_flag = 1 << 11;
inline constexpr std::uint16_t stored_method = 0;
inline constexpr std::uint16_t deflate_method = 8;

/// What a member's two records both say. The defaults are what Kindling writes.
struct Description {
  U16 version_needed = zip64_version;
  U16 flags = utf8_flag;
  U16 method = stored_method;
  U16 time = 0;
  U16 date = 1 << 5 | 1;  ///< 1 January 1980, the earliest: equal tensors make equal files
  U32 crc = 0;
  U32 stored_bytes = moved_to_zip64;
  U32 bytes = moved_to_zip64;
  U16 name_length = 0;
  U16 extra_length = 0;
};

struct LocalHeader {
  U32 signature = 0x04034B50;
  Description member = {};
};

struct DirectoryEntry {
  U32 signature = 0x02014B50;
  U16 version_made_by = 3 << 8 | zip64_version;  ///< on Unix
  Description member = {};
  U16 comment_length = 0;
  U16 disk = 0;
  U16 internal_attributes = 0;
  U32 external_attributes = 0100644U << 16;  ///< a regular file's mode
  U32 header_position = moved_to_zip64;
};

/// The start of an extra field. Zip64's holds, of `bytes`, `stored_bytes` and `header_position`, those that moved.
struct ExtraField {
  static constexpr std::uint16_t zip64_id = 1;

  U16 id = zip64_id;
  U16 length = 0;
};

struct End64 {
  U32 signature = 0x06064B50;
  U64 length_of_the_rest = 44;
  U16 version_made_by = zip64_version;
  U16 version_needed = zip64_version;
  U32 disk = 0;
  U32 directory_disk = 0;
  U64 members_on_disk = 0;
  U64 members = 0;
  U64 directory_bytes = 0;
  U64 directory_position = 0;
};

struct End64Locator {
  U32 signature = 0x07064B50;
  U32 disk = 0;
  U64 position = 0;
  U32 disks = 1;
};

struct End {
  U32 signature = 0x06054B50;
  U16 disk = 0;
  U16 directory_disk = 0;
  U16 members_on_disk = 0;
  U16 members = 0;
  U32 directory_bytes = 0;
  U32 directory_position = 0;
  U16 comment_length = 0;
};

template <class Record>
bool has_signature(const Record& record) {
  return record.signature == Record{}.signature;
}

static_assert(sizeof(LocalHeader) == 30 && sizeof(DirectoryEntry) == 46 && sizeof(End64) == 56 && sizeof(End) == 22);

}  // namespace kindling::detail::zip
