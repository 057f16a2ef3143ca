// Reads the contents of one member of an archive.

#include <zlib.h>

#include <algorithm>
#include <new>

#include "src/files/seal.hpp"
#include "src/files/zip.hpp"

namespace kindling::detail::zip {
namespace {

/// Small enough to stay in cache until its CRC has been taken.
constexpr std::size_t piece_bytes = 256 << 10;

/// Gives as many bytes as the directory promised, and checks their CRC as the last one passes.
class MemberStream : public ByteStream {
 public:
  MemberStream(const InputFile& file, const Member& member, bool verify_crc)
      : file_(file), member_(member), verify_crc_(verify_crc) {}

  std::size_t read(void* to, std::size_t count) final {
    const std::span wanted(static_cast<Bytef*>(to), std::min<std::uint64_t>(count, member_.bytes - given_));
    for (std::size_t done = 0; done < wanted.size(); done += piece_bytes) {
      const std::span piece = wanted.subspan(done, std::min(piece_bytes, wanted.size() - done));
      fill(piece);
      if (verify_crc_) crc_ = crc32_z(crc_, piece.data(), piece.size());
    }
    given_ += wanted.size();
    if (verify_crc_ && given_ == member_.bytes && crc_ != member_.crc) reject_as_damaged("its CRC-32 checksum");
    return wanted.size();
  }

 protected:
  virtual void fill(std::span<Bytef> piece) { read_stored(piece); }

  /// Reads on in the member as it lies in the file. Returns how many bytes there were.
  std::size_t read_stored(std::span<Bytef> to) {
    const std::size_t count = std::min<std::uint64_t>(to.size(), member_.stored_bytes - taken_);
    file_.read(member_.position + taken_, to.data(), count);
    taken_ += count;
    return count;
  }

 private:
  const InputFile& file_;
  const Member& member_;
  bool verify_crc_;
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
  uLong crc_ = 0;
};

class DeflatedStream final : public MemberStream {
 public:
  DeflatedStream(const InputFile& file, const Member& member, bool verify_crc)
      : MemberStream(file, member, verify_crc), input_(std::min<std::uint64_t>(member.stored_bytes, piece_bytes)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();  // negative: with no zlib wrapper
  }
  ~DeflatedStream() override { inflateEnd(&stream_); }

 private:
  void fill(std::span<Bytef> piece) override {
    stream_.next_out = piece.data();
    stream_.avail_out = static_cast<uInt>(piece.size());
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        stream_.next_in = input_.data();
        stream_.avail_in = static_cast<uInt>(read_stored(input_));
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      const bool is_done = status == Z_STREAM_END && stream_.avail_out == 0;
      if (status != Z_OK && !is_done) reject("it is damaged: its deflate stream is not valid, or ends early");
    }
  }

  std::vector<Bytef> input_;
  z_stream stream_ = {};
};

}  // namespace

std::unique_ptr<ByteStream> open(const InputFile& file, const Member& member, bool verify_crc) {
  if (member.is_deflated) return std::make_unique<DeflatedStream>(file, member, verify_crc);
  return std::make_unique<MemberStream>(file, member, verify_crc);
}

}  // namespace kindling::detail::zip
