#pragma once

// The float matrix product. A tile of 6 rows (8 with AVX-512) by two vectors stays in registers while it runs through
// up to 1 KB of depth. The strip of B that it reads is packed first and stays in L1 for all the rows. A is read in
// place, one broadcast element at a time, and is packed only if it is stored by columns. Every element sums its terms
// in the same order however the result is cut up, so the bits do not depend on the threads. All buffers are on the
// stack.

#include <algorithm>
#include <cstdint>

#include "cpu/kernel_table.hpp"
#include "cpu/simd/packet.hpp"

namespace kindling::detail::cpu {

template <class T>
class Gemm {
 public:
  static void multiply(const ProductBlock& block) {
    const bool packs_a = block.a.column_stride != 1 && block.columns >= 4 * width;
    const std::int64_t most_rows = packs_a ? packed_rows : 4 * packed_rows;
    alignas(64) T a_panels[packed_rows * most_depth];
    alignas(64) T b_panel[most_depth * width];

    for (std::int64_t k = 0, depth = 0; k < block.depth; k += depth) {
      depth = even_share(block.depth - k, most_depth, lanes<T>);
      for (std::int64_t i = 0, rows = 0; i < block.rows; i += rows) {
        rows = even_share(block.rows - i, most_rows, height);
        const Strided a = at(block.a, i, k);
        const bool is_fresh = k == 0 && !block.accumulate;
        if (packs_a) pack_a(a_panels, a, rows, depth);
        for (std::int64_t j = 0; j < block.columns; j += width) {
          const auto columns = static_cast<int>(std::min<std::int64_t>(width, block.columns - j));
          const T* b = b_panel;
          if (block.b_is_packed) {
            b = reinterpret_cast<const T*>(block.b.data) + j * block.depth + k * width;
          } else {
            pack_b(b_panel, at(block.b, k, j), depth, columns);
          }
          T bias[width] = {};
          for (int c = 0; block.bias.data && c < columns; ++c) bias[c] = *at(block.bias, 0, j + c).data;
          for (std::int64_t r = 0; r < rows; r += height) {
            T* out = reinterpret_cast<T*>(block.out) + (i + r) * block.out_stride + j;
            const Tile tile{
                packs_a ? Strided{a_panels + r * depth, 1, height} : Strided{a.data + r * a.row, a.row, a.column},
                b,
                depth,
                is_fresh ? bias : out,
                is_fresh ? 0 : block.out_stride,
                out,
                block.out_stride};
            run_clipped(tile, static_cast<int>(std::min<std::int64_t>(height, rows - r)), columns);
          }
        }
      }
    }
  }

  /// Packs all of `b`, for many products, into aligned memory. Returns the end of that.
  static T* pack(T* panels, const Matrix& b, std::int64_t depth, std::int64_t columns) {
    for (std::int64_t j = 0; j < columns; j += width, panels += depth * width)
      pack_b(panels, at(b, 0, j), depth, static_cast<int>(std::min<std::int64_t>(width, columns - j)));
    return panels;
  }

 private:
  using P = Packet<T>;
  static constexpr int height = sizeof(P) == 64 ? 8 : 6;
  static constexpr int width = 2 * lanes<T>;
  static constexpr int most_depth = 1024 / sizeof(T);
  static constexpr int packed_rows = 96;

  struct Strided {
    const T* data;
    std::int64_t row, column;
  };

  /// `out` = `start` + `a` times the packed `b`.
  struct Tile {
    Strided a;
    const T* b;
    std::int64_t depth;
    const T* start;
    std::int64_t start_stride;
    T* out;
    std::int64_t out_stride;
  };

  static Strided at(const Matrix& matrix, std::int64_t row, std::int64_t column) {
    return {reinterpret_cast<const T*>(matrix.data) + row * matrix.row_stride + column * matrix.column_stride,
            matrix.row_stride, matrix.column_stride};
  }

  /// The size of the next of the fewest, nearly equal pieces of `left` that are at most `most` each.
  static std::int64_t even_share(std::int64_t left, std::int64_t most, std::int64_t multiple) {
    if (left <= most) return left;
    const std::int64_t pieces = (left + most - 1) / most;
    return ((left + pieces - 1) / pieces + multiple - 1) / multiple * multiple;
  }

  static void pack_a(T* panels, Strided a, std::int64_t rows, std::int64_t depth) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const T* column = a.data + k * a.column;
      for (std::int64_t r = 0; a.row == 1 && r < rows; r += 64 / sizeof(T))
        __builtin_prefetch(column + 8 * a.column + r);
      std::int64_t r = 0;
      for (; a.row == 1 && r + height <= rows; r += height)
        __builtin_memcpy(panels + r * depth + k * height, column + r, height * sizeof(T));
      for (; r < rows; ++r) panels[(r - r % height) * depth + k * height + r % height] = column[r * a.row];
    }
  }

  static void pack_b(T* panel, Strided b, std::int64_t depth, int columns) {
    std::int64_t k = 0;
    if (b.column == 1 && columns == width) {
      for (; k < depth; ++k) {
        __builtin_prefetch(b.data + k * b.row + width, 0, 2);  // Rows that lie far apart defeat the processor's own.
        __builtin_memcpy(panel + k * width, b.data + k * b.row, width * sizeof(T));
      }
    } else if (b.row == 1) {
      for (; k + lanes<T> <= depth; k += lanes<T>) {
        for (int half = 0; half < width; half += lanes<T>) {
          simd::PacketBlock<P, lanes<T>> square;
#pragma GCC unroll 16
          for (int c = 0; c < lanes<T>; ++c) {
            square.packet[c] =
                half + c < columns ? simd::ploadu<P>(b.data + (half + c) * b.column + k) : simd::pset1<P>(0);
          }
          simd::ptranspose(square);
#pragma GCC unroll 16
          for (int r = 0; r < lanes<T>; ++r) simd::pstore(panel + (k + r) * width + half, square.packet[r]);
        }
      }
    }
    for (; k < depth; ++k) {
      simd::pstore(panel + k * width, simd::pset1<P>(0));
      simd::pstore(panel + k * width + lanes<T>, simd::pset1<P>(0));
      for (int c = 0; c < columns; ++c) panel[k * width + c] = b.data[k * b.row + c * b.column];
    }
  }

  template <int Rows>
  [[gnu::noinline]] static void run(const Tile& tile) {
    P sums[Rows][2];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      sums[r][0] = sums[r][1] = simd::pset1<P>(0);
      __builtin_prefetch(tile.out + r * tile.out_stride, 1);
    }
    const T* a = tile.a.data;
    const std::int64_t row = tile.a.row;
    const std::int64_t column = tile.a.column;
    for (const T *b = tile.b, *end = b + tile.depth * width; b != end; b += width, a += column) {
      const P left = simd::pload<P>(b);
      const P right = simd::pload<P>(b + lanes<T>);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const P factor = simd::pset1<P>(a[r * row]);
        sums[r][0] = simd::pmadd(factor, left, sums[r][0]);
        sums[r][1] = simd::pmadd(factor, right, sums[r][1]);
      }
    }
    const T* start = tile.start;
    T* out = tile.out;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r, start += tile.start_stride, out += tile.out_stride) {
      simd::pstoreu(out, simd::padd(sums[r][0], simd::ploadu<P>(start)));
      simd::pstoreu(out + lanes<T>, simd::padd(sums[r][1], simd::ploadu<P>(start + lanes<T>)));
    }
  }

  template <int Rows = height>
  static void run_rows(const Tile& tile, int rows) {
    if constexpr (Rows > 1) {
      if (rows < Rows) return run_rows<Rows - 1>(tile, rows);
    }
    run<Rows>(tile);
  }

  /// A tile that overhangs the right edge goes through a buffer.
  static void run_clipped(const Tile& tile, int rows, int columns) {
    if (columns == width) return run_rows(tile, rows);
    T buffer[height * width] = {};
    for (int r = 0; r < rows; ++r) std::copy_n(tile.start + r * tile.start_stride, columns, buffer + r * width);
    run_rows({tile.a, tile.b, tile.depth, buffer, width, buffer, width}, rows);
    for (int r = 0; r < rows; ++r) std::copy_n(buffer + r * width, columns, tile.out + r * tile.out_stride);
  }
};

/// The integer product, which wraps, so `T` is unsigned.
template <class T>
void multiply_integers(const ProductBlock& block) {
  for (std::int64_t i = 0; i < block.rows; ++i) {
    T* out = reinterpret_cast<T*>(block.out) + i * block.out_stride;
    std::fill_n(out, block.columns, T{0});
    for (std::int64_t k = 0; k < block.depth; ++k) {
      const T factor = reinterpret_cast<const T*>(block.a.data)[i * block.a.row_stride + k * block.a.column_stride];
      const T* b = reinterpret_cast<const T*>(block.b.data) + k * block.b.row_stride;
      const std::int64_t stride = block.b.column_stride;
      for (std::int64_t j = 0, n = block.columns; j < n; ++j)
        out[j] = scalar::add(out[j], scalar::mul(factor, b[j * stride]));
    }
  }
}

}  // namespace kindling::detail::cpu
