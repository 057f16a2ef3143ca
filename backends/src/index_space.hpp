#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kindling/value.hpp"

namespace kindling::detail {

/// A row-major walk over a shape that follows `N` tensors at once. Axes of size 1 are dropped, and neighbours that
/// every tensor steps through evenly are merged, so most walks have one axis. Axis 0 here is the innermost.
template <int N>
struct IndexSpace {
  IndexSpace(const Shape& shape, const std::array<Strides, N>& given) {
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      const std::int64_t size = shape.begin()[axis];
      count *= size;
      if (size == 1) continue;
      bool merges = rank > 0;
      for (int i = 0; merges && i < N; ++i) merges = given[i].begin()[axis] == strides[i][rank - 1] * sizes[rank - 1];
      if (merges) {
        sizes[rank - 1] *= size;
        continue;
      }
      for (int i = 0; i < N; ++i) strides[i][rank] = given[i].begin()[axis];
      sizes[rank++] = size;
    }
    rank = std::max(rank, 1);
  }

  /// Where element number `position` lies in each tensor.
  KINDLING_HOST_DEVICE void locate(std::int64_t position, std::int64_t (&offsets)[N]) const {
    for (int i = 0; i < N; ++i) offsets[i] = 0;
    for (int axis = 0; axis < rank - 1; ++axis) {
      // 32-bit division is several times as fast, above all on a GPU.
      const std::int64_t rest = count <= UINT32_MAX
                                    ? static_cast<std::uint32_t>(position) / static_cast<std::uint32_t>(sizes[axis])
                                    : position / sizes[axis];
      for (int i = 0; i < N; ++i) offsets[i] += (position - rest * sizes[axis]) * strides[i][axis];
      position = rest;
    }
    for (int i = 0; i < N; ++i) offsets[i] += position * strides[i][rank - 1];
  }

  /// The same for the first tensor alone.
  KINDLING_HOST_DEVICE std::int64_t offset(std::int64_t position) const {
    std::int64_t offsets[N];
    locate(position, offsets);
    return offsets[0];
  }

  /// Calls `f(position, offsets, length)` for each run of the elements in [begin, end) along the innermost axis.
  template <class F>
  void for_each_run(std::int64_t begin, std::int64_t end, F&& f) const {
    if (begin >= end) return;
    for (std::int64_t into_row = rank == 1 ? begin : begin % sizes[0]; begin < end; into_row = 0) {
      const std::int64_t length = std::min(sizes[0] - into_row, end - begin);
      std::int64_t offsets[N];
      locate(begin, offsets);
      f(begin, offsets, length);
      begin += length;
    }
  }

  bool operator==(const IndexSpace&) const = default;

  std::int64_t count = 1;
  int rank = 0;
  std::int64_t sizes[max_rank] = {1};
  std::int64_t strides[N][max_rank] = {};
};

/// The walk over those axes of `x` whose bits are set in `axes`.
inline IndexSpace<1> space_of_axes(const Layout& x, unsigned axes) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (((axes >> axis) & 1U) == 0) shape[axis] = 1;
  }
  return {shape, {x.strides}};
}

/// The one-dimensional lines along an axis of an input and an output of the same shape.
struct Lines {
  Lines(const Layout& in, const Layout& out, int axis)
      : starts(in.shape.replace(axis, axis + 1, {1}), {in.strides, out.strides}),
        length(in.shape[axis]),
        in_stride(in.strides[axis]),
        out_stride(out.strides[axis]) {}

  IndexSpace<2> starts;
  std::int64_t length, in_stride, out_stride;
};

}  // namespace kindling::detail
