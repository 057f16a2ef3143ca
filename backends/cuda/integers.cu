// Bit packing and the integer products: a thread for each output. Words are little-endian, so they pack as bytes.

#include "cuda/launch.cuh"
#include "kindling/detail/visit_dtype.hpp"
#include "src/matrix_product.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {
namespace {

struct Pack {
  __device__ void operator()(std::int64_t i) const {
    const std::int64_t first = i % row_bytes * 8;
    const std::uint8_t* row = bools + i / row_bytes * row_bits;
    unsigned byte = 0;
    for (int bit = 0; bit < 8 && first + bit < row_bits; ++bit) byte |= unsigned{row[first + bit]} << bit;
    bytes[i] = static_cast<std::uint8_t>(byte);
  }

  const std::uint8_t* bools;
  std::uint8_t* bytes;
  std::int64_t row_bits, row_bytes;
};

struct Unpack {
  __device__ void operator()(std::int64_t i) const {
    const std::int64_t bit = i % row_bits;
    bools[i] = (bytes[i / row_bits * row_bytes + bit / 8] >> (bit % 8)) & 1;
  }

  const std::uint8_t* bytes;
  std::uint8_t* bools;
  std::int64_t row_bits, row_bytes;
};

template <class T>
struct Multiply {
  __device__ void operator()(std::int64_t i) const {
    std::int64_t offsets[2];
    p.batch.locate(i / (p.m * p.n), offsets);
    const T* a = reinterpret_cast<const T*>(p.a.data) + offsets[0] + i / p.n % p.m * p.a.row_stride;
    const T* b = reinterpret_cast<const T*>(p.b.data) + offsets[1] + i % p.n * p.b.column_stride;
    T sum = 0;
    for (std::int64_t k = 0; k < p.k; ++k)
      sum = scalar::add(sum, scalar::mul(a[k * p.a.column_stride], b[k * p.b.row_stride]));
    reinterpret_cast<T*>(p.out)[i] = sum;
  }

  MatrixProduct p;
};

}  // namespace

void pack_bits(Queue& queue, const Op& /*op*/, Inputs inputs, Inputs outputs) {
  const Pack pack{inputs[0].data<std::uint8_t>(), outputs[0].data<std::uint8_t>(), inputs[0].shape[-1],
                  row_bytes(outputs[0])};
  for_each(queue, static_cast<std::int64_t>(outputs[0].bytes()), pack);
}

void unpack_bits(Queue& queue, const Op& /*op*/, Inputs inputs, Inputs outputs) {
  const Unpack unpack{inputs[0].data<std::uint8_t>(), outputs[0].data<std::uint8_t>(), outputs[0].shape[-1],
                      row_bytes(inputs[0])};
  for_each(queue, outputs[0].numel(), unpack);
}

void multiply_integers(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const MatrixProduct product(op, inputs, outputs[0]);
  visit_width(product.dtype, [&]<class T> { for_each(queue, outputs[0].numel(), Multiply<T>{product}); });
}

}  // namespace kindling::detail::cuda
