#include "src/pieces.hpp"

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling::detail {

Tensor joined(std::vector<Piece> pieces) {
  if (pieces.size() < 2) return {};
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.stretch.start; });
  const auto overlaps = [](const Piece& a, const Piece& b) {
    return a.stretch.start + a.stretch.length > b.stretch.start;
  };
  if (std::ranges::adjacent_find(pieces, overlaps) != pieces.end()) return {};

  const Value& model = pieces[0].gradient.raw();
  const int axis = pieces[0].stretch.axis;
  std::vector<Value> parts;
  std::int64_t end = 0;
  const auto fill_up_to = [&](std::int64_t start) {
    if (start > end) parts.push_back(filled_view(model, with_size(model.shape, axis, start - end), 0));
  };
  for (const auto& [slice, stretch, gradient] : pieces) {
    fill_up_to(stretch.start);
    parts.push_back(gradient.raw());
    end = stretch.start + stretch.length;
  }
  fill_up_to(pieces[0].stretch.out_of);
  return Tensor(cat(std::move(parts), axis));
}

}  // namespace kindling::detail
