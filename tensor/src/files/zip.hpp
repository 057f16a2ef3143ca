#pragma once

// As much of zip as .npz files use: stored and deflated members, and zip64.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/files/file_output.hpp"

namespace kindling::detail::zip {

/// The longest name or comment.
inline constexpr std::size_t max_text_bytes = 65'535;
inline constexpr std::uint64_t max_directory_bytes = 100'000'000;

struct Member {
  std::string name;
  std::uint64_t header_position = 0;
  std::uint64_t position = 0;  ///< of its contents
  std::uint64_t stored_bytes = 0;
  std::uint64_t bytes = 0;  ///< once inflated
  std::uint32_t crc = 0;
  bool is_deflated = false;

  bool is_folder() const { return name.ends_with('/') && bytes == 0; }
};

struct Directory {
  std::vector<Member> members;
  std::string comment;  ///< the last bytes of the file
};

/// Rejects an archive unless its members lie apart within it, and come to `max_inflated_bytes` at most.
Directory read_directory(const InputFile& file);

/// A member's contents, inflated.
std::unique_ptr<ByteStream> open(const InputFile& file, const Member& member, bool verify_crc);

/// Stores members as they are. Every one has zip64 fields, so that large files take the same path as small ones.
class Writer {
 public:
  explicit Writer(OutputFile& file) : file_(file) {}

  void begin_member(std::string name);
  void append(std::span<const std::byte> bytes);
  void end_member();
  /// The comment is at most `max_text_bytes` long.
  void finish(std::string_view comment);

 private:
  OutputFile& file_;
  Member member_;
  std::string directory_;
  std::uint64_t count_ = 0;
};

}  // namespace kindling::detail::zip
