// The tile for a product with one row. It reads the same panels as the matrix tile. One row has too
// few sums to keep the multipliers busy, so each sum is split by depth into several, added at the
// end.
#pragma once

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// The latency of a multiply-add, in cycles.
inline constexpr int row_tile_phases = 4;

/// The last vector has `last_count` columns.
template <int Vectors>
WEFT_INLINE void multiply_row_tile(const Block& block, int last_count, const float* a,
                                   const float* b, const float* add, float* c) {
  Vec sums[row_tile_phases][Vectors];
  WEFT_UNROLL
  for (int i = 0; i < row_tile_phases * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = splat(0);
  }
  const auto step = [&](Vec(&phase)[Vectors], float a_element) {
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      phase[v] = multiply_add(splat(a_element), load(b + v * lanes), phase[v]);
    }
    b += block.b_depth_stride;
  };
  Index left = block.depth;
  for (; (left & (row_tile_phases - 1)) != 0; --left) [[unlikely]] {
    step(sums[0], *a++);
  }
  for (; left > 0; left -= row_tile_phases) {
    WEFT_UNROLL
    for (auto& phase : sums) {
      step(phase, *a++);
    }
  }

  const auto count = [&](int v) { return v + 1 < Vectors ? lanes : last_count; };
  WEFT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    sums[0][v] = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
  }
  finish(block, sums[0], add != nullptr,
         [&](int v) { return gather(add + v * lanes, 1, count(v)); });
  WEFT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    scatter(c + v * lanes, 1, sums[0][v], count(v));
  }
}

/// The last panel, which is not full.
template <int Vectors = tile_vectors>
WEFT_INLINE void multiply_row_edge(const Block& block, int columns, const float* a, const float* b,
                                   const float* add, float* c) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * lanes) {
      return multiply_row_edge<Vectors - 1>(block, columns, a, b, add, c);
    }
  }
  multiply_row_tile<Vectors>(block, columns - (Vectors - 1) * lanes, a, b, add, c);
}

/// A MultiplyBlock for exactly one row, where a, add and c are all contiguous.
WEFT_NOINLINE inline void multiply_one_row(const Block& block, const float* a, const float* b,
                                           const float* add, float* c) noexcept {
  Index left = block.columns;
  for (; left >= tile_columns; left -= tile_columns) {
    multiply_row_tile<tile_vectors>(block, lanes, a, b, add, c);
    b += left > tile_columns ? block.b_panel_stride : 0;
    add = add == nullptr ? nullptr : add + tile_columns;
    c += tile_columns;
  }
  if (left > 0) {
    multiply_row_edge(block, static_cast<int>(left), a, b, add, c);
  }
}

}  // namespace weft::detail::WEFT_TARGET
