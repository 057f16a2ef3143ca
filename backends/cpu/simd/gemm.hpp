#pragma once

// The float matrix product. A tile of 6 rows by two vectors (four with AVX-512) stays in registers while it runs
// through up to 1 KB of depth. Its rows of A stay in L1, and a block of B streams past them from L2, so the result is
// written in order. A is read in place, one broadcast element at a time, and is packed only if it is stored by columns.
// Every element sums its terms in the same order however the result is cut up, so the bits do not depend on the
// threads. All buffers are on the stack.

#include <algorithm>
#include <cstdint>

#include "cpu/kernel_table.hpp"
#include "cpu/simd/lookahead.hpp"
#include "cpu/simd/packet.hpp"

namespace kindling::detail::cpu {

template <class T>
class Gemm {
 public:
  static void multiply(const ProductBlock& block) {
    Lookahead ahead;
    // Small operands are in cache already.
    Gemm(block, ahead, block.depth >= 64 && block.rows * block.columns * block.depth >= 1 << 19).run_blocks();
  }

  /// The same, but what it fetches meanwhile is the caller's choice.
  static void multiply_and_fetch(const ProductBlock& block, Lookahead& ahead) {
    Gemm(block, ahead, false).run_blocks();
  }

  /// Packs `b`, for many products, into aligned memory of `packed_floats`.
  static void pack(T* panels, const Matrix& b, std::int64_t depth, std::int64_t columns) {
    pack_b(panels, at(b, 0, 0), depth, columns);
  }

 private:
  using P = Packet<T>;
  static constexpr int height = 6;
  static constexpr int vectors = sizeof(P) == 64 ? 4 : 2;
  static constexpr int width = vectors * lanes<T>;
  static constexpr int line = 64 / sizeof(T);
  static constexpr int most_depth = 1024 / sizeof(T);
  static constexpr int most_columns = 512;
  static constexpr int steps_between_fetches = 16;
  static constexpr int packed_rows = 48;
  static constexpr int packed_elements = (128 << 10) / sizeof(T);

  struct Strided {
    const T* data;
    std::int64_t row, column;
  };

  /// A block of B, in panels that are `width` columns wide.
  struct Panels {
    const T* data;
    std::int64_t row, panel, depth, columns;
  };

  /// `out` = `start` + `a` times a panel.
  struct Tile {
    Strided a;
    const T* b;
    std::int64_t b_stride, depth;
    const T* start;
    std::int64_t start_stride;
    T* out;
    std::int64_t out_stride;
    Lookahead* ahead;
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

  Gemm(const ProductBlock& block, Lookahead& ahead, bool looks_ahead)
      : block_(block), ahead_(ahead), looks_ahead_(looks_ahead) {}

  void run_blocks() {
    alignas(64) T panels[packed_elements];
    for (std::int64_t k = 0, depth = 0; k < block_.depth; k += depth) {
      depth = even_share(block_.depth - k, most_depth, lanes<T>);
      const std::int64_t fitting = std::min<std::int64_t>(packed_elements / depth / width * width, most_columns);
      for (std::int64_t j = 0, columns = 0; j < block_.columns; j += columns) {
        columns = even_share(block_.columns - j, fitting, width);
        next_j_ = j + columns < block_.columns ? j + columns : 0;
        next_k_ = next_j_ == 0 ? k + depth : k;
        if (block_.b_is_packed) {
          const T* packed = reinterpret_cast<const T*>(block_.b.data) + j * block_.depth + k * width;
          run_rows(k, j, {packed, width, block_.depth * width, depth, columns});
          continue;
        }
        look_at(block_.b, next_k_, next_j_, std::min(depth, block_.depth - next_k_),
                std::min(columns, block_.columns - next_j_));
        const Strided b = at(block_.b, k, j);
        const bool is_compact = b.row % lanes<T> == 0 && b.row <= 2 * columns;
        if (b.column == 1 && columns % lanes<T> == 0 && (is_compact || block_.rows <= 2 * height)) {
          run_rows(k, j, {b.data, b.row, width, depth, columns});
        } else {
          pack_b(panels, b, depth, columns);
          run_rows(k, j, {panels, width, depth * width, depth, columns});
        }
      }
    }
  }

  /// Adds what the block of B at (`k`, `j`) gives to every row of the result.
  void run_rows(std::int64_t k, std::int64_t j, const Panels& b) {
    const bool packs_a = block_.a.column_stride > 2 * line && block_.a.row_stride == 1 && b.columns >= 64;
    const bool is_fresh = k == 0 && !block_.accumulate;
    alignas(64) T strips[packed_rows * most_depth];
    alignas(64) T bias[most_columns];
    if (is_fresh) std::fill_n(bias, (b.columns + width - 1) / width * width, T{0});
    for (std::int64_t c = 0; is_fresh && block_.bias.data && c < b.columns; ++c)
      bias[c] = *at(block_.bias, 0, j + c).data;

    const std::int64_t stride = block_.out_stride;
    for (std::int64_t i = 0; i < block_.rows; i += height) {
      Strided a = at(block_.a, i, k);
      if (a.column == 1) look_at_rows(i + height, height, k, b.depth);
      if (packs_a && i % packed_rows == 0) {
        pack_a(strips, a, std::min<std::int64_t>(packed_rows, block_.rows - i), b.depth);
        look_at_rows(i + packed_rows, packed_rows, k, b.depth);
      }
      if (packs_a) a = {strips + i % packed_rows * b.depth, 1, height};
      T* out = reinterpret_cast<T*>(block_.out) + i * stride + j;
      Tile tile{a, b.data, b.row, b.depth, is_fresh ? bias : out, is_fresh ? 0 : stride, out, stride, &ahead_};
      const auto rows = static_cast<int>(std::min<std::int64_t>(height, block_.rows - i));
      for (std::int64_t left = b.columns; left > 0; left -= width) {
        run_clipped(tile, rows, static_cast<int>(std::min<std::int64_t>(width, left)));
        tile.b += b.panel;
        tile.start += width;
        tile.out += width;
      }
    }
  }

  [[gnu::always_inline]] void look_at(const Matrix& x, std::int64_t i, std::int64_t j, std::int64_t rows,
                                      std::int64_t columns) {
    if (!looks_ahead_ || rows <= 0 || columns <= 0) return;
    if (x.column_stride == 1) return ahead_.add(at(x, i, j).data, columns, rows, x.row_stride);
    if (x.row_stride == 1) ahead_.add(at(x, i, j).data, rows, columns, x.column_stride);
  }

  /// The rows of A from `i` on; or if there are no more, those that come next.
  [[gnu::always_inline]] void look_at_rows(std::int64_t i, std::int64_t rows, std::int64_t k, std::int64_t depth) {
    if (i < block_.rows) return look_at(block_.a, i, k, std::min(rows, block_.rows - i), depth);
    if (next_k_ == block_.depth) return look_at(block_.a, block_.rows, 0, std::min(rows, block_.rows_after), depth);
    look_at(block_.a, 0, next_k_, std::min(rows, block_.rows), std::min(depth, block_.depth - next_k_));
  }

  static void pack_a(T* strips, Strided a, std::int64_t rows, std::int64_t depth) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const T* column = a.data + k * a.column;
      for (std::int64_t r = 0; r < rows; r += line) __builtin_prefetch(column + 8 * a.column + r);
      std::int64_t r = 0;
      for (; r + height <= rows; r += height)
        __builtin_memcpy(strips + r * depth + k * height, column + r, height * sizeof(T));
      for (int i = 0; r + i < rows; ++i) strips[r * depth + k * height + i] = column[r + i];
    }
  }

  /// Columns that fill up the last vector are zeros.
  static void pack_b(T* panels, Strided b, std::int64_t depth, std::int64_t columns) {
    const auto top_of = [=](std::uint64_t column) { return panels + column / width * depth * width + column % width; };
    std::int64_t j = b.column == 1 ? columns / lanes<T> * lanes<T> : 0;
    for (std::int64_t k = 0; j > 0 && k < depth; ++k) {
      for (std::int64_t c = 0; c < j; c += lanes<T>) {
        __builtin_prefetch(b.data + (k + 8) * b.row + c);  // Rows that lie far apart defeat the processor's own.
        simd::pstore(top_of(c) + k * width, simd::ploadu<P>(b.data + k * b.row + c));
      }
    }
    for (; j < columns; j += lanes<T>) {
      const auto count = static_cast<int>(std::min<std::int64_t>(lanes<T>, columns - j));
      const T* from = b.data + j * b.column;
      T* to = top_of(j);
      std::int64_t k = 0;
      for (; b.row == 1 && k + lanes<T> <= depth; k += lanes<T>) {
        simd::PacketBlock<P, lanes<T>> square;
#pragma GCC unroll 16
        for (int c = 0; c < lanes<T>; ++c)
          square.packet[c] = c < count ? simd::ploadu<P>(from + c * b.column + k) : simd::pset1<P>(0);
        simd::ptranspose(square);
#pragma GCC unroll 16
        for (int r = 0; r < lanes<T>; ++r) simd::pstore(to + (k + r) * width, square.packet[r]);
      }
      for (; k < depth; ++k) {
        simd::pstore(to + k * width, simd::pset1<P>(0));
        for (int c = 0; c < count; ++c) to[k * width + c] = from[k * b.row + c * b.column];
      }
    }
  }

  template <int Rows, int Vectors>
  [[gnu::noinline]] static void run(const Tile& tile) {
    P sums[Rows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = simd::pset1<P>(0);
        if (v * lanes<T> % line == 0) __builtin_prefetch(tile.out + r * tile.out_stride + v * lanes<T>, 1);
      }
    }
    const T* a = tile.a.data;
    const T* b = tile.b;
    const std::int64_t row = tile.a.row;
    const std::int64_t column = tile.a.column;
    const std::int64_t b_stride = tile.b_stride;
    for (std::int64_t left = tile.depth; left > 0; left -= steps_between_fetches) {
      tile.ahead->advance();
      for (std::int64_t k = std::min<std::int64_t>(left, steps_between_fetches); k > 0;
           --k, a += column, b += b_stride) {
        P terms[Vectors];
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) terms[v] = simd::ploadu<P>(b + v * lanes<T>);
#pragma GCC unroll 8
        for (int r = 0; r < Rows; ++r) {
          const P factor = simd::pset1<P>(a[r * row]);
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) sums[r][v] = simd::pmadd(factor, terms[v], sums[r][v]);
        }
      }
    }
    const T* start = tile.start;
    T* out = tile.out;
    const std::int64_t start_stride = tile.start_stride;
    const std::int64_t out_stride = tile.out_stride;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r, start += start_stride, out += out_stride) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        simd::pstoreu(out + v * lanes<T>, simd::padd(sums[r][v], simd::ploadu<P>(start + v * lanes<T>)));
    }
  }

  template <int Rows = height, int Vectors = vectors>
  static void run_smallest(const Tile& tile, int rows, int columns) {
    if constexpr (Rows > 1) {
      if (rows < Rows) return run_smallest<Rows - 1, Vectors>(tile, rows, columns);
    }
    if constexpr (Vectors > 1) {
      if (columns <= (Vectors - 1) * lanes<T>) return run_smallest<Rows, Vectors - 1>(tile, rows, columns);
    }
    run<Rows, Vectors>(tile);
  }

  /// A tile whose last vector overhangs the right edge goes through a buffer.
  static void run_clipped(const Tile& tile, int rows, int columns) {
    if (columns % lanes<T> == 0) return run_smallest(tile, rows, columns);
    alignas(64) T buffer[height * width];
    Tile whole = tile;
    whole.out = buffer;
    whole.out_stride = width;
    if (tile.start == tile.out) {
      for (int r = 0; r < rows; ++r) {
        simd::pstore(buffer + r * width + columns / lanes<T> * lanes<T>, simd::pset1<P>(0));
        std::copy_n(tile.out + r * tile.out_stride, columns, buffer + r * width);
      }
      whole.start = buffer;
      whole.start_stride = width;
    }
    run_smallest(whole, rows, columns);
    for (int r = 0; r < rows; ++r) std::copy_n(buffer + r * width, columns, tile.out + r * tile.out_stride);
  }

  const ProductBlock& block_;
  Lookahead& ahead_;
  bool looks_ahead_;
  std::int64_t next_k_ = 0, next_j_ = 0;  ///< where the next block of B starts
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
