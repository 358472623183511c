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

/// Turns sums into results. `addend(i)` reads what is added to the i-th, if `adds`.
template <int N, class Addend>
WEFT_INLINE void finish(const Block& block, Vec (&sums)[N], bool adds, const Addend& addend) {
  const Vec alpha = splat(block.alpha);
  if (adds) {
    const Vec scale = splat(block.add_scale);
    WEFT_UNROLL
    for (int i = 0; i < N; ++i) {
      sums[i] = multiply_add(sums[i], alpha, addend(i) * scale);
    }
  } else {
    WEFT_UNROLL
    for (Vec& sum : sums) {
      sum *= alpha;
    }
  }
  if (block.clamps) {
    WEFT_UNROLL
    for (Vec& sum : sums) {
      sum = at_most(at_least(sum, splat(block.low)), splat(block.high));
    }
  }
}

/// Finishes a tile that lies at an edge, or whose columns are not next to each other in memory.
WEFT_NOINLINE inline void finish_edge(const Block& block, const float* sums, Index sums_stride,
                                      Index rows, Index columns, const float* add,
                                      float* c) noexcept {
  for (Index column = 0; column < columns; column += lanes) {
    const int count = static_cast<int>(smaller(lanes, columns - column));
    for (Index row = 0; row < rows; ++row) {
      Vec value[] = {load(sums + row * sums_stride + column)};
      finish(block, value, add != nullptr, [&](int /*i*/) {
        return gather(add + row * block.add_row_stride + column * block.add_column_stride,
                      block.add_column_stride, count);
      });
      scatter(c + row * block.c_row_stride + column * block.c_column_stride, block.c_column_stride,
              value[0], count);
    }
  }
}

/// One tile, of which `rows` x `columns` are wanted. Rows past the last repeat it, result and all.
template <int Rows, int Vectors>
WEFT_NOINLINE void multiply_tile(const Block& block, Index rows, Index columns, const float* a,
                                 const float* b, const float* add, float* c) noexcept {
  const auto row_offset = [rows](int i, Index stride) {
    const int row = i / Vectors;
    return row == 0 ? 0 : smaller(row, rows - 1) * stride;
  };
  Vec sums[Rows * Vectors];
  WEFT_UNROLL
  for (Vec& sum : sums) {
    sum = splat(0);
  }
  for (Index k = block.depth; k > 0; --k) {
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const Vec a_element = splat(a[row_offset(i, block.a_row_stride)]);
      sums[i] = multiply_add(a_element, load(b + i % Vectors * lanes), sums[i]);
    }
    a += block.a_depth_stride;
    b += block.b_depth_stride;
  }

  if (columns < Vectors * lanes || block.c_column_stride != 1 ||
      (add != nullptr && block.add_column_stride != 1)) {
    float spilled[Rows * Vectors * lanes];
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(spilled + i * lanes, sums[i]);
    }
    finish_edge(block, spilled, Vectors * lanes, rows, columns, add, c);
    return;
  }

  const auto offset = [&](int i, Index stride) {
    return row_offset(i, stride) + i % Vectors * lanes;
  };
  finish(block, sums, add != nullptr,
         [&](int i) { return load(add + offset(i, block.add_row_stride)); });
  const Index c_row_stride = block.c_row_stride;
  WEFT_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    store(c + offset(i, c_row_stride), sums[i]);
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
WEFT_NOINLINE inline void multiply_rows(const Block& block, const float* a, const float* b,
                                        const float* add, float* c) noexcept {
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
