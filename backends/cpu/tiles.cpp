#include "cpu/tiles.hpp"

#include <cstring>

#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/visit_dtype.hpp"

namespace kindling::detail::cpu {
namespace {

/// `T` only stands for a width, so elements move through `memcpy`, which may alias anything.
template <class T>
void copy_run(T* to, std::int64_t to_stride, const T* from, std::int64_t from_stride, std::int64_t length) {
  if (to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, length * sizeof(T));
    return;
  }
  std::int64_t i = 0;
  if (to_stride == 1 && from_stride == 0) {
    constexpr int per_store = 32 / sizeof(T);
    T pattern[per_store];
    for (T& element : pattern) std::memcpy(&element, from, sizeof(T));
    for (; i + per_store <= length; i += per_store) std::memcpy(to + i, pattern, sizeof pattern);
  }
  for (; i < length; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, sizeof(T));
}

}  // namespace

void gather_tile(std::byte* to, const std::byte* data, DType dtype, const IndexSpace<1>& walk, std::int64_t begin,
                 std::int64_t count) {
  visit_width(dtype, [&]<class T> {
    walk.for_each_run(begin, begin + count, [&](std::int64_t position, const auto& offsets, std::int64_t length) {
      copy_run(reinterpret_cast<T*>(to) + (position - begin), 1, reinterpret_cast<const T*>(data) + offsets[0],
               walk.strides[0][0], length);
    });
  });
}

TileReader::TileReader(const Value& x, const Shape& shape, DType wanted)
    : data_(x.data()),
      dtype_(x.dtype),
      space_(shape, {broadcast_strides(x, shape)}),
      convert_(wanted == x.dtype ? nullptr : kernels().converter(x.dtype, wanted)) {}

const std::byte* TileReader::gather(std::int64_t begin, std::int64_t count) {
  const std::int64_t stride = space_.strides[0][0];
  if (stride == 1 && (space_.rank == 1 || begin % space_.sizes[0] + count <= space_.sizes[0])) {
    return data_ + space_.offset(begin) * static_cast<std::int64_t>(size_of(dtype_));
  }
  if (count <= filled_) return gathered_.bytes;
  if (stride == 0 && space_.rank == 1) filled_ = count;
  gather_tile(gathered_.bytes, data_, dtype_, space_, begin, count);
  return gathered_.bytes;
}

const void* TileReader::read(std::int64_t begin, std::int64_t count) {
  const void* tile = gather(begin, count);
  if (!convert_) return tile;
  convert_(converted_.bytes, &tile, count);
  return converted_.bytes;
}

void copy(const Value& from, const Value& to) {
  const std::byte* source = from.data();
  alignas(8) std::byte narrowed[8];
  if (from.dtype != to.dtype) {  // a scalar for a 16-bit float
    const void* wide = std::exchange(source, narrowed);
    kernels().converter(from.dtype, to.dtype)(narrowed, &wide, 1);
  }
  const IndexSpace<2> space(to.shape, {to.strides, broadcast_strides(from, to.shape)});
  visit_width(to.dtype, [&]<class T> {
    parallel_for(space.count, 2 * elements_per_task, [&](std::int64_t begin, std::int64_t end) {
      space.for_each_run(begin, end, [&](std::int64_t /*position*/, const auto& offsets, std::int64_t length) {
        copy_run(to.data<T>() + offsets[0], space.strides[0][0], reinterpret_cast<const T*>(source) + offsets[1],
                 space.strides[1][0], length);
      });
    });
  });
}

}  // namespace kindling::detail::cpu
