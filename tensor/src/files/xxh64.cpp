#include "src/files/xxh64.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace kindling::detail {
namespace {

constexpr std::uint64_t prime1 = 0x9E3779B185EBCA87;
constexpr std::uint64_t prime2 = 0xC2B2AE3D27D4EB4F;
constexpr std::uint64_t prime3 = 0x165667B19E3779F9;
constexpr std::uint64_t prime4 = 0x85EBCA77C2B2AE63;
constexpr std::uint64_t prime5 = 0x27D4EB2F165667C5;

template <class Word>
std::uint64_t word_at(const std::byte* address) {
  Word word = 0;
  std::memcpy(&word, address, sizeof word);
  return word;
}

std::uint64_t mix(std::uint64_t lane, std::uint64_t word) { return std::rotl(lane + word * prime2, 31) * prime1; }

}  // namespace

Xxh64::Xxh64(std::uint64_t seed) : seed_(seed), lanes_{seed + prime1 + prime2, seed + prime2, seed, seed - prime1} {}

void Xxh64::absorb(std::span<const std::byte> stripes) {
  auto [a, b, c, d] = lanes_;  // copies, which the compiler knows that the bytes do not alias
  for (std::size_t at = 0; at < stripes.size(); at += stripe) {
    a = mix(a, word_at<std::uint64_t>(&stripes[at]));
    b = mix(b, word_at<std::uint64_t>(&stripes[at + 8]));
    c = mix(c, word_at<std::uint64_t>(&stripes[at + 16]));
    d = mix(d, word_at<std::uint64_t>(&stripes[at + 24]));
  }
  lanes_ = {a, b, c, d};
}

void Xxh64::update(std::span<const std::byte> bytes) {
  const std::size_t waiting = length_ % stripe;
  length_ += bytes.size();
  if (waiting > 0) {
    const std::size_t taken = std::min(stripe - waiting, bytes.size());
    std::copy_n(bytes.begin(), taken, pending_.begin() + waiting);
    if (waiting + taken < stripe) return;
    absorb(pending_);
    bytes = bytes.subspan(taken);
  }
  const std::size_t left = bytes.size() % stripe;
  absorb(bytes.first(bytes.size() - left));
  std::copy_n(bytes.last(left).begin(), left, pending_.begin());
}

std::uint64_t Xxh64::digest() const {
  std::uint64_t hash = seed_ + prime5;
  if (length_ >= stripe) {
    hash = std::rotl(lanes_[0], 1) + std::rotl(lanes_[1], 7) + std::rotl(lanes_[2], 12) + std::rotl(lanes_[3], 18);
    for (const std::uint64_t lane : lanes_) hash = (hash ^ mix(0, lane)) * prime1 + prime4;
  }
  hash += length_;

  const std::byte* next = pending_.data();
  const std::byte* end = next + length_ % stripe;
  for (; end - next >= 8; next += 8)
    hash = std::rotl(hash ^ mix(0, word_at<std::uint64_t>(next)), 27) * prime1 + prime4;
  for (; end - next >= 4; next += 4)
    hash = std::rotl(hash ^ word_at<std::uint32_t>(next) * prime1, 23) * prime2 + prime3;
  for (; next != end; ++next) hash = std::rotl(hash ^ word_at<std::uint8_t>(next) * prime5, 11) * prime1;

  hash = (hash ^ hash >> 33) * prime2;
  hash = (hash ^ hash >> 29) * prime3;
  return hash ^ hash >> 32;
}

}  // namespace kindling::detail
