// Words are little-endian, so words of any width pack and unpack as bytes.

#include <bit>
#include <cstring>

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cpu {

static_assert(std::endian::native == std::endian::little);

void pack_bits(const Op& /*op*/, Inputs inputs, Inputs outputs) {
  const std::int64_t bits = inputs[0].shape[-1];
  const std::int64_t bytes = row_bytes(outputs[0]);
  parallel_for(inputs[0].numel() / bits, 4 * elements_per_task / bits, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::byte* in = inputs[0].data() + row * bits;
      std::uint8_t* out = outputs[0].data<std::uint8_t>() + row * bytes;
      for (std::int64_t i = 0; i < bytes; ++i) {
        std::uint64_t eight = 0;
        if (8 * i + 8 <= bits) {
          std::memcpy(&eight, in + 8 * i, 8);
        } else if (8 * i < bits) {
          std::memcpy(&eight, in + 8 * i, bits - 8 * i);
        }
        // The product shifts byte n's low bit to bit 56 + n, and no two terms meet.
        out[i] = static_cast<std::uint8_t>((eight * 0x0102040810204080U) >> 56);
      }
    }
  });
}

void unpack_bits(const Op& /*op*/, Inputs inputs, Inputs outputs) {
  const std::int64_t bits = outputs[0].shape[-1];
  const std::int64_t bytes = row_bytes(inputs[0]);
  parallel_for(outputs[0].numel() / bits, elements_per_task / bits, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::uint8_t* in = inputs[0].data<std::uint8_t>() + row * bytes;
      std::uint8_t* out = outputs[0].data<std::uint8_t>() + row * bits;
      for (std::int64_t i = 0; i < bits; ++i) out[i] = (in[i >> 3] >> (i & 7)) & 1;
    }
  });
}

void hamming_distance(const Op& /*op*/, Inputs inputs, Inputs outputs) {
  const std::int64_t rows = inputs[0].shape[0];
  const std::int64_t columns = inputs[1].shape[0];
  const std::int64_t bytes = row_bytes(inputs[0]);
  // A strip of the second operand stays in L1 while every row of the first passes over it.
  const std::int64_t strip = std::max<std::int64_t>(16384 / bytes, 1);
  const std::int64_t strips = (columns + strip - 1) / strip;
  parallel_for(strips * rows, 4 * elements_per_task / (std::min(strip, columns) * bytes),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t i = begin; i < end; ++i) {
                   const std::int64_t row = i % rows;
                   const std::int64_t column = i / rows * strip;
                   kernels().hamming(outputs[0].data<std::int32_t>() + row * columns + column,
                                     inputs[0].data() + row * bytes, inputs[1].data() + column * bytes,
                                     std::min(strip, columns - column), bytes);
                 }
               });
}

}  // namespace kindling::detail::cpu
