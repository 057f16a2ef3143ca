#include "src/files/seal.hpp"

#include <algorithm>
#include <charconv>

#include "src/files/formats.hpp"
#include "src/files/xxhash.hpp"

namespace kindling::detail {
namespace {

std::uint64_t sum_of_hashes(const Metadata& metadata) {
  std::uint64_t sum = 0;
  for (const auto& [key, note] : metadata) {
    LabelledHash hash(key);
    hash.update(std::as_bytes(std::span(note)));
    sum += hash.digest();
  }
  return sum;
}

std::string checksum_text(std::uint64_t sum) {
  char digits[16];
  const std::string hex(digits, std::to_chars(std::begin(digits), std::end(digits), sum, 16).ptr);
  return concat("xxh64:", std::string(sizeof digits - hex.size(), '0'), hex);
}

}  // namespace

LabelledHash::LabelledHash(std::string_view label, std::uint64_t first_block)
    : seed_(xxh64(std::as_bytes(std::span(label)), 0)), next_block_(first_block) {}

template <std::size_t Blocks>
void LabelledHash::take_whole(std::span<const std::byte>& bytes) {
  constexpr std::size_t taken = Blocks * block_bytes;
  for (; bytes.size() >= taken; bytes = bytes.subspan(taken)) {
    for (const std::uint64_t summary : xxh3<Blocks>(bytes.first(taken)))
      sum_ += xxh64(std::as_bytes(std::span(&summary, 1)), seed_ + next_block_++);
  }
}

void LabelledHash::update(std::span<const std::byte> bytes) {
  if (!pending_.empty()) {
    const auto piece = bytes.first(std::min(block_bytes - pending_.size(), bytes.size()));
    bytes = bytes.subspan(piece.size());
    pending_.insert(pending_.end(), piece.begin(), piece.end());
    std::span<const std::byte> block = pending_;
    take_whole<1>(block);
    if (!block.empty()) return;
  }
  take_whole<4>(bytes);
  take_whole<1>(bytes);
  pending_.assign(bytes.begin(), bytes.end());
}

std::uint64_t LabelledHash::digest() const {
  return pending_.empty() && next_block_ > 0 ? sum_ : sum_ + xxh64(pending_, seed_ + next_block_);
}

std::string sealed_json(const Metadata& metadata, std::uint64_t tensor_hashes) {
  std::string text = concat("{\"", version_key, R"(":")", format_version, R"(",")", checksum_key, R"(":")",
                            checksum_text(tensor_hashes + sum_of_hashes(metadata)), '"');
  for (const auto& [key, note] : metadata) {
    if (key == version_key || key == checksum_key) reject("the metadata key ", key, " is reserved");
    text += concat(',', json_string(key), ':', json_string(note));
  }
  return text + '}';
}

Seal::Seal(Metadata& metadata, const ReadOptions& options) {
  const auto version = metadata.extract(version_key);
  const auto checksum = metadata.extract(checksum_key);
  if (version) check_format_version(version.mapped());
  if (!options.verify_checksum || (!version && !checksum)) return;
  if (!version || !checksum) reject_as_damaged("their seal, of which only the version or the checksum is left");
  checksum_ = checksum.mapped();
  note_hashes_ = sum_of_hashes(metadata);
}

void Seal::check(std::uint64_t tensor_hashes) const {
  if (checksum_ && *checksum_ != checksum_text(tensor_hashes + note_hashes_)) reject_as_damaged("its checksum");
}

void reject_as_damaged(std::string_view checksum) {
  reject("it is damaged: its contents do not match ", checksum,
         ". If another program changed them on purpose, pass {.verify_checksum = false}");
}

}  // namespace kindling::detail
