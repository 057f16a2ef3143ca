// A thread takes one row of `b` against 32 rows of `a`, which its block keeps in shared memory, 256 bits at a time. A
// GPU counts bits at a quarter of the speed at which it combines them, so eight words are first added up bit by bit
// into four. Rows that are not whole, aligned words are read by the byte.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr int band = 32;
constexpr int chunk = 8;
static_assert(band * chunk == block_size);

struct Codes {
  explicit Codes(const Value& x)
      : data(x.data<std::uint8_t>()),
        rows(x.shape[0]),
        row_bytes(detail::row_bytes(x)),
        in_words(row_bytes % 4 == 0 && are_aligned(4, data)) {}

  /// The word from `byte` on, with zeros beyond the edges.
  __device__ unsigned word(std::int64_t row, std::int64_t byte) const {
    if (row >= rows || byte >= row_bytes) return 0;
    const std::uint8_t* from = data + row * row_bytes + byte;
    if (in_words) return *reinterpret_cast<const unsigned*>(from);
    unsigned bits = 0;
#pragma unroll 1
    for (int i = 0; i < 4 && byte + i < row_bytes; ++i) bits |= unsigned{from[i]} << 8 * i;
    return bits;
  }

  const std::uint8_t* data;
  std::int64_t rows, row_bytes;
  bool in_words;
};

struct BitSums {
  __device__ BitSums(unsigned a, unsigned b, unsigned c) : low(a ^ b ^ c), carry((a & b) | (c & (a | b))) {}

  unsigned low, carry;
};

__device__ int count_ones(const unsigned (&words)[chunk]) {
  const BitSums first(words[0], words[1], words[2]);
  const BitSums second(words[3], words[4], words[5]);
  const BitSums ones(first.low, second.low, words[6]);
  const BitSums twos(first.carry, second.carry, ones.carry);
  return __popc(words[7]) + __popc(ones.low) + 2 * __popc(twos.low) + 4 * __popc(twos.carry);
}

__global__ void __launch_bounds__(block_size) hamming_kernel(Codes a, Codes b, unsigned across, std::int32_t* out) {
  __shared__ Pack<unsigned, chunk> staged[band];
  const std::int64_t first_row = std::int64_t{blockIdx.x / across} * band;
  const std::int64_t column = std::int64_t{blockIdx.x % across} * block_size + threadIdx.x;
  const auto rows = static_cast<int>(min(a.rows - first_row, std::int64_t{band}));
  int distances[band] = {};
  for (std::int64_t byte = 0; byte < a.row_bytes; byte += 4 * chunk) {
    const unsigned to_stage = a.word(first_row + threadIdx.x / chunk, byte + threadIdx.x % chunk * 4);
    unsigned own[chunk];
#pragma unroll
    for (int i = 0; i < chunk; ++i) own[i] = b.word(column, byte + 4 * i);
    __syncthreads();
    staged[threadIdx.x / chunk].at[threadIdx.x % chunk] = to_stage;
    __syncthreads();
#pragma unroll
    for (int row = 0; row < band; ++row) {
      if (row % 8 == 0 && row >= rows) break;
      Pack<unsigned, chunk> differences = staged[row];
      for (int i = 0; i < chunk; ++i) differences.at[i] ^= own[i];
      distances[row] += count_ones(differences.at);
    }
  }
  if (column >= b.rows) return;
  out += first_row * b.rows + column;
#pragma unroll
  for (int row = 0; row < band; ++row, out += b.rows) {
    if (row < rows) *out = distances[row];
  }
}

}  // namespace

void hamming_distance(Queue& queue, const Op& /*op*/, Inputs inputs, Inputs outputs) {
  const Codes a(inputs[0]);
  const Codes b(inputs[1]);
  const unsigned across = grid_of(ceil_div(b.rows, block_size));
  launch(queue, hamming_kernel, grid_of(ceil_div(a.rows, band) * across), block_size, a, b, across,
         outputs[0].data<std::int32_t>());
}

}  // namespace kindling::detail::cuda
