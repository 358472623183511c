// The matrix tile: the innermost loops of every matrix product.
//
// A tile keeps tile_rows x tile_columns sums in registers. Each step along the depth loads one row
// of a panel of B, broadcasts one element from each row of A, and multiplies every pair.
//
//       A, read where it is          B, in panels              C
//     +---------------------+     +----+----+----+     +----+----+----+
//     | tile_rows x depth   |  x  |    |    |    |  =  |tile|    |    |
//     +---------------------+     |    |    |    |     +----+----+----+
//     |                     |     +----+----+----+     |    |    |    |
//                                  depth x tile_columns
//
// Whole vectors are read from a panel, so the last one must be readable up to a multiple of `lanes`
// columns. A and C may have any strides, and nothing outside them is touched. An element's sum does
// not depend on where in a block it lies.
#pragma once

#include <weft/core/integer.hpp>
#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

// The sums, a row of B and an element of A fill the 16 or 32 vector registers.
inline constexpr int tile_rows = 6;
inline constexpr int tile_vectors = WEFT_VECTOR_BITS == 512 ? 4 : 2;
inline constexpr int tile_columns = tile_vectors * lanes;

/// With fewer rows than this a tile waits on its own sums, and is no faster.
inline constexpr int short_tile_rows = 4;

/// c = clamp(alpha * a b + add_scale * add), but for the addresses. `add` may be null, or c itself.
struct Block {
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  Index a_row_stride = 0;
  Index a_depth_stride = 0;
  Index b_depth_stride = 0;
  Index b_panel_stride = 0;
  Index add_row_stride = 0;
  Index add_column_stride = 0;
  Index c_row_stride = 0;
  Index c_column_stride = 0;
  float alpha = 1;
  float add_scale = 1;
  bool clamps = false;
  float low = 0;
  float high = 0;
};

using MultiplyBlock = void (*)(const Block& block, const float* a, const float* b, const float* add,
                               float* c) noexcept;

/// Turns a sum into a result and stores its first `count` lanes. Literal strides fold away.
WEFT_INLINE void finish_vector(const Block& block, Vec sum, const float* add, Index add_stride,
                               float* c, Index c_stride, int count) {
  const Vec addend =
      add == nullptr ? splat(0) : gather(add, add_stride, count) * splat(block.add_scale);
  Vec value = multiply_add(sum, splat(block.alpha), addend);
  if (block.clamps) {
    value = at_most(at_least(value, splat(block.low)), splat(block.high));
  }
  scatter(c, c_stride, value, count);
}

/// Finishes a tile that lies at an edge, or whose columns are not next to each other in memory.
WEFT_NOINLINE inline void finish_edge(const Block& block, const float* sums, Index rows,
                                      Index columns, const float* add, float* c) noexcept {
  for (Index column = 0; column < columns; column += lanes) {
    const int count = static_cast<int>(smaller(lanes, columns - column));
    for (Index row = 0; row < rows; ++row) {
      const Index add_offset = row * block.add_row_stride + column * block.add_column_stride;
      finish_vector(block, load(sums + row * tile_columns + column),
                    add == nullptr ? nullptr : add + add_offset, block.add_column_stride,
                    c + row * block.c_row_stride + column * block.c_column_stride,
                    block.c_column_stride, count);
    }
  }
}

/// One tile, of which `rows` x `columns` are wanted. Rows past the last repeat it and are dropped.
template <int Rows, int Vectors>
WEFT_NOINLINE void multiply_tile(const Block& block, Index rows, Index columns, const float* a,
                                 const float* b, const float* add, float* c) noexcept {
  const float* a_rows[Rows];
  Vec sums[Rows][Vectors];
  WEFT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    a_rows[r] = a + smaller(r, rows - 1) * block.a_row_stride;
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = splat(0.0F);
    }
  }

  Index at_a = 0;
  Index at_b = 0;
  for (Index k = block.depth; k > 0; --k) {
    Vec b_row[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      b_row[v] = load(b + at_b + v * lanes);
    }
    WEFT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vec a_element = splat(a_rows[r][at_a]);
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = multiply_add(a_element, b_row[v], sums[r][v]);
      }
    }
    at_a += block.a_depth_stride;
    at_b += block.b_depth_stride;
  }

  if (columns < Vectors * lanes || block.c_column_stride != 1 ||
      (add != nullptr && block.add_column_stride != 1)) {
    float spilled[Rows * tile_columns];
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(spilled + i / Vectors * tile_columns + i % Vectors * lanes,
            sums[i / Vectors][i % Vectors]);
    }
    finish_edge(block, spilled, rows, columns, add, c);
    return;
  }

  const Block body = block;  // A copy, which the stores to c cannot alias.
  WEFT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (r < rows) {
        finish_vector(body, sums[r][v],
                      add == nullptr ? nullptr : add + r * body.add_row_stride + v * lanes, 1,
                      c + r * body.c_row_stride + v * lanes, 1, lanes);
      }
    }
  }
}

/// Runs the narrowest tile that covers `columns`.
template <int Rows, int Vectors = tile_vectors>
WEFT_INLINE void multiply_narrowest(const Block& block, Index rows, Index columns, const float* a,
                                    const float* b, const float* add, float* c) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * lanes) {
      return multiply_narrowest<Rows, Vectors - 1>(block, rows, columns, a, b, add, c);
    }
  }
  multiply_tile<Rows, Vectors>(block, rows, columns, a, b, add, c);
}

/// A MultiplyBlock for any number of rows. A few rows of A stay in L1 while the panels pass by.
inline void multiply_rows(const Block& block, const float* a, const float* b, const float* add,
                          float* c) noexcept {
  Index rows = 0;
  for (Index row = 0; row < block.rows; row += rows) {
    const Index left = block.rows - row;
    rows = smaller(left,
                   left > tile_rows && left <= 2 * short_tile_rows ? short_tile_rows : tile_rows);
    for (Index column = 0; column < block.columns; column += tile_columns) {
      const Index columns = smaller(tile_columns, block.columns - column);
      const float* a_rows = a + row * block.a_row_stride;
      const float* panel = b + column / tile_columns * block.b_panel_stride;
      const Index add_offset = row * block.add_row_stride + column * block.add_column_stride;
      const float* add_tile = add == nullptr ? nullptr : add + add_offset;
      float* c_tile = c + row * block.c_row_stride + column * block.c_column_stride;
      if (rows > short_tile_rows) {
        multiply_narrowest<tile_rows>(block, rows, columns, a_rows, panel, add_tile, c_tile);
      } else {
        multiply_narrowest<short_tile_rows>(block, rows, columns, a_rows, panel, add_tile, c_tile);
      }
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
