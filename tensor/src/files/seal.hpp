#pragma once

// The format version and the checksum, which travel among a binary file's metadata, where other readers ignore them.
//
// The checksum is a sum of hashes, one for each tensor and each note, so it still holds after another writer has
// reordered them. A format passes in its tensors' share of that sum.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kindling/tensor_files.hpp"
#include "src/files/json_syntax.hpp"

namespace kindling::detail {

inline constexpr const char* version_key = "kindling.version";
inline constexpr const char* checksum_key = "kindling.checksum";

/// The hash of some bytes and of what they are called. It is a sum over blocks, so that threads can share a tensor.
class LabelledHash {
 public:
  static constexpr std::size_t block_bytes = 64 << 10;

  /// It is to take the bytes from the start of this block on.
  explicit LabelledHash(std::string_view label, std::uint64_t first_block = 0);

  void update(std::span<const std::byte> bytes);
  std::uint64_t digest() const;

 private:
  /// Takes so many blocks at a time off the front of `bytes`, for as long as it has them.
  template <std::size_t Blocks>
  void take_whole(std::span<const std::byte>& bytes);

  std::uint64_t seed_;
  std::uint64_t next_block_;
  std::uint64_t sum_ = 0;
  std::vector<std::byte> pending_;  ///< less than a block
};

/// The metadata as a JSON object, with the version and the checksum. Its length does not depend on `tensor_hashes`.
std::string sealed_json(const Metadata& metadata, std::uint64_t tensor_hashes);

class Seal {
 public:
  /// Takes the version and the checksum, if any, out of a file's metadata. Rejects a version that cannot be read, and
  /// one of the two without the other.
  Seal(Metadata& metadata, const ReadOptions& options);

  /// Whether `check` will look at its argument.
  bool is_checked() const { return checksum_.has_value(); }
  void check(std::uint64_t tensor_hashes) const;

 private:
  std::optional<std::string> checksum_;
  std::uint64_t note_hashes_ = 0;
};

/// Rejects contents that do not match `checksum`, with the way to read it all the same.
[[noreturn]] void reject_as_damaged(std::string_view checksum);

}  // namespace kindling::detail
