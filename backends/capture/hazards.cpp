#include "capture/hazards.hpp"

#include <algorithm>
#include <functional>
#include <optional>

namespace kindling::detail {
namespace {

/// Memory cut at the ends of every range, with who last wrote each piece and who has read it since.
class Pieces {
 public:
  struct Piece {
    std::optional<std::size_t> writer;
    std::vector<std::size_t> readers;
  };

  explicit Pieces(std::span<const Footprint> steps) {
    for (const Footprint& step : steps) {
      for (const auto& [begin, end] : step.reads) cuts_.insert(cuts_.end(), {begin, end});
      for (const auto& [begin, end] : step.writes) cuts_.insert(cuts_.end(), {begin, end});
    }
    std::ranges::sort(cuts_);
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
    pieces_.resize(cuts_.size());
  }

  std::span<Piece> of(Footprint::Range range) { return {at(range.begin), at(range.end)}; }

 private:
  Piece* at(std::uintptr_t cut) { return pieces_.data() + (std::ranges::lower_bound(cuts_, cut) - cuts_.begin()); }

  std::vector<std::uintptr_t> cuts_;
  std::vector<Piece> pieces_;
};

std::vector<std::size_t> conflicts(Pieces& pieces, const Footprint& step, std::size_t number) {
  std::vector<std::size_t> found;
  for (const auto& range : step.reads) {
    for (Pieces::Piece& piece : pieces.of(range)) {
      if (piece.writer) found.push_back(*piece.writer);
      piece.readers.push_back(number);
    }
  }
  for (const auto& range : step.writes) {
    for (Pieces::Piece& piece : pieces.of(range)) {
      if (piece.writer) found.push_back(*piece.writer);
      found.insert(found.end(), piece.readers.begin(), piece.readers.end());
      piece = {number, {}};
    }
  }
  std::erase(found, number);
  return found;
}

}  // namespace

std::vector<std::vector<std::size_t>> dependencies(std::span<const Footprint> steps) {
  Pieces pieces(steps);
  std::vector<std::vector<std::size_t>> waits(steps.size());
  std::vector<std::vector<std::uint64_t>> ancestors(steps.size());  // a bit for each earlier step
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::vector<std::size_t> found = conflicts(pieces, steps[i], i);
    std::ranges::sort(found, std::greater());
    std::vector<std::uint64_t>& known = ancestors[i];
    known.resize(i / 64 + 1);
    for (const std::size_t earlier : found) {
      const std::uint64_t bit = std::uint64_t{1} << (earlier % 64);
      if ((known[earlier / 64] & bit) != 0) continue;
      waits[i].push_back(earlier);
      std::transform(ancestors[earlier].begin(), ancestors[earlier].end(), known.begin(), known.begin(), std::bit_or());
      known[earlier / 64] |= bit;
    }
  }
  return waits;
}

}  // namespace kindling::detail
