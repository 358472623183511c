// The tile for a product with one row. It reads the same panels as the matrix tile. One row has too
// few sums to keep the multipliers busy, so each sum is split by depth into several, added at the
// end.
#pragma once

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// The latency of a multiply-add, in cycles.
inline constexpr int row_tile_phases = 4;

template <int Vectors>
WEFT_INLINE void multiply_row_tile(const Block& block, Index columns, const float* a,
                                   const float* b, const float* add, float* c) {
  Vec sums[row_tile_phases][Vectors];
  WEFT_UNROLL
  for (int i = 0; i < row_tile_phases * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = splat(0.0F);
  }
  Index at_a = 0;
  Index at_b = 0;
  const auto step = [&](Vec(&phase)[Vectors]) {
    const Vec a_element = splat(a[at_a]);
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      phase[v] = multiply_add(a_element, load(b + at_b + v * lanes), phase[v]);
    }
    at_a += block.a_depth_stride;
    at_b += block.b_depth_stride;
  };
  Index left = block.depth;
  for (; left >= row_tile_phases; left -= row_tile_phases) {
    WEFT_UNROLL
    for (auto& phase : sums) {
      step(phase);
    }
  }
  for (; left > 0; --left) {
    step(sums[0]);
  }

  WEFT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Vec sum = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
    const int count = v + 1 < Vectors ? lanes : static_cast<int>(columns) - v * lanes;
    finish_vector(block, sum, add == nullptr ? nullptr : add + v * lanes * block.add_column_stride,
                  c + v * lanes * block.c_column_stride, count);
  }
}

template <int Vectors = tile_vectors>
WEFT_INLINE void multiply_narrowest_row(const Block& block, Index columns, const float* a,
                                        const float* b, const float* add, float* c) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * lanes) {
      return multiply_narrowest_row<Vectors - 1>(block, columns, a, b, add, c);
    }
  }
  multiply_row_tile<Vectors>(block, columns, a, b, add, c);
}

/// A MultiplyBlock for exactly one row.
inline void multiply_one_row(const Block& block, const float* a, const float* b, const float* add,
                             float* c) noexcept {
  for (Index column = 0; column < block.columns; column += tile_columns) {
    multiply_narrowest_row(block, smaller(tile_columns, block.columns - column), a,
                           b + column / tile_columns * block.b_panel_stride,
                           add == nullptr ? nullptr : add + column * block.add_column_stride,
                           c + column * block.c_column_stride);
  }
}

}  // namespace weft::detail::WEFT_TARGET
