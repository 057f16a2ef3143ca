#include "kindling/ops/bits.hpp"

#include "kindling/detail/building_blocks.hpp"

namespace kindling {

IntTensor pack_bits(const BoolTensor& bits, const PackOptions& options) {
  return IntTensor(detail::run_op({OpId::pack_bits, detail::attr::ToDType{options.dtype}}, bits.contiguous().raw()));
}

BoolTensor unpack_bits(const IntTensor& words, Dim count) {
  const Shape shape = words.dim() == 0 ? Shape() : detail::with_size(words.shape(), -1, count);
  return BoolTensor(detail::run_op({OpId::unpack_bits, detail::attr::ToShape{shape}}, words.contiguous().raw()));
}

IntTensor hamming_distance(const IntTensor& a, const IntTensor& b) {
  return IntTensor(detail::run_op(OpId::hamming_distance, a.contiguous().raw(), b.contiguous().raw()));
}

}  // namespace kindling
