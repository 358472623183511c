// The micro-kernel of products that last only nanoseconds: gemv_small.hpp has its tiles for one
// row, and backends/cpu/gemm/small_products.hpp those for several.
//
// It reads the same panels as the GEMM micro-kernel, and has fewer instructions around its loop.
// It prefetches nothing, its addresses come in registers, C's rows are contiguous, and the only
// addend is one row that all of them share. Each tile is a function of its own, so that a product
// pays for saving only the registers that its own tile needs.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// A tile's rows are two halves, of which the second moves up if there are too few rows. So a tile
/// of four takes rows 0 1 2 3, or 0 1 1 2, or 0 1 0 1. This is the offset of its i-th row.
template <int Rows>
WEFT_INLINE Index small_tile_row(int i, Index block_rows, Index stride) {
  constexpr int half = (Rows + 1) / 2;
  const Index second_half = smaller(block_rows, Rows) - half;
  return (i < half ? 0 : second_half * stride) + i % half * stride;
}

/// The sums of one tile, row by row. Each has `Chains` accumulators, which take the steps along the
/// depth in rotation. A tile may be wider than a panel.
template <int Rows, int Vectors, int Chains>
WEFT_INLINE Vecs<Rows * Vectors> small_microkernel(const Block& block, const float* a,
                                                   const float* b) {
  using Sums = Vecs<Rows * Vectors>;
  const auto rank_1_update = [&](const Sums& sums, int step) WEFT_INLINE_LAMBDA {
    const auto b_row = Vecs<Vectors>::from([&](int v) {
      const auto* panel =
          reinterpret_cast<const std::byte*>(b) + v / nr_vectors * block.b_panel_bytes;
      return load(reinterpret_cast<const float*>(panel) + v % nr_vectors * lanes);
    });
    b = as_computed(advanced(b, block.b_depth_stride));
    return Sums::from([&](int i) {
      const Index row = small_tile_row<Rows>(i / Vectors, block.rows, block.a_row_stride);
      return multiply_add(splat(a[row + step]), b_row[i % Vectors], sums[i]);
    });
  };

  const float* const end = a + block.depth;
  Sums first = splat(0);
  if constexpr (Chains == 1) {
    for (; a != end; a = as_computed(a + 1)) {
      first = rank_1_update(first, 0);
    }
    return first;
  } else {
    static_assert(Chains == 3);
    Sums second = splat(0);
    Sums third = splat(0);
    for (const float* const last_two = advanced(end, -2); a < last_two; a = as_computed(a + 3)) {
      first = rank_1_update(first, 0);
      second = rank_1_update(second, 1);
      third = rank_1_update(third, 2);
    }
    if (a != end) {
      first = rank_1_update(first, 0);
      if (a + 1 != end) {
        second = rank_1_update(second, 1);
      }
    }
    return first + (second + third);
  }
}

/// All the block's rows, of which there are at least half of `Rows`, in the columns of one tile.
/// The last vector has `last_lanes` of those.
template <int Rows, int Vectors, int Chains>
WEFT_NOINLINE WEFT_FLATTEN void multiply_small_tiles(const Block& block, const float* a,
                                                     const float* b, const float* bias, float* c,
                                                     int last_lanes) noexcept {
  const Epilogue& epilogue = block.epilogue;
  const auto multiply_tile = [&](Index first_row) WEFT_INLINE_LAMBDA {
    auto sums =
        small_microkernel<Rows, Vectors, Chains>(block, a + first_row * block.a_row_stride, b);

    Vecs<Vectors> bias_row = splat(0);
    if (epilogue.addend_count > 0) {
      bias_row = Vecs<Vectors>::from(
          [&](int v) { return gather(bias + v * lanes, 1, v + 1 < Vectors ? lanes : last_lanes); });
    }
    apply_epilogue<float, float, 1>(epilogue, {}, sums.of,
                                    [&](const float* /*origin*/, const Addend& /*addend*/, int i) {
                                      return bias_row[i % Vectors];
                                    });

    const Index rows = block.rows;
    const Index stride = epilogue.row_stride;
    const auto store_tile = [&](int used_lanes) WEFT_INLINE_LAMBDA {
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        float* row = c + first_row * stride + small_tile_row<Rows>(i / Vectors, rows, stride);
        const int v = i % Vectors;
        scatter(row + v * lanes, 1, sums[i], v + 1 < Vectors ? lanes : used_lanes);
      }
    };
    if (last_lanes == lanes) [[likely]] {
      store_tile(lanes);
    } else {
      store_tile(last_lanes);
    }
  };
  cover<Rows>(Rows == 1 ? 1 : larger(block.rows, Rows), multiply_tile);
}

/// Runs the narrowest of `Tiles` that covers the columns, of which there is at least one.
template <class Tiles, int Vectors = Tiles::most_vectors>
WEFT_INLINE void multiply_last_columns(const Block& block, const float* a, const float* b,
                                       const float* bias, float* c, Index columns) {
  if constexpr (Vectors > 1) {
    if (columns <= Index{Vectors - 1} * lanes) {
      return multiply_last_columns<Tiles, Vectors - 1>(block, a, b, bias, c, columns);
    }
  }
  const int last_lanes = static_cast<int>(columns) - (Vectors - 1) * lanes;
  Tiles::template multiply<Vectors>(block, a, b, bias, c, last_lanes);
}

template <class Tiles>
WEFT_NOINLINE void multiply_all_columns(const Block& block, const float* a, const float* b,
                                        const float* bias, float* c) noexcept {
  constexpr Index width = Tiles::most_vectors * lanes;
  constexpr Index panels = Tiles::most_vectors / nr_vectors;
  Index left = block.columns;
  for (; left > width; left -= width, bias = advanced(bias, width), c += width) {
    Tiles::template multiply<Tiles::most_vectors>(block, a, b, bias, c, lanes);
    b = reinterpret_cast<const float*>(
        advanced(reinterpret_cast<const std::byte*>(b), panels * block.b_panel_bytes));
  }
  if (left > 0) {
    multiply_last_columns<Tiles>(block, a, b, bias, c, left);
  }
}

/// A MacroKernel. `Tiles` has `most_vectors`, which is whole panels, and `multiply<Vectors>()`,
/// which chooses a multiply_small_tiles().
template <class Tiles>
WEFT_INLINE void multiply_small(const Block& block, const Addresses& at) noexcept {
  const auto* a = static_cast<const float*>(at.a);
  const auto* b = reinterpret_cast<const float*>(at.b);
  const auto* bias = static_cast<const float*>(at.addends[0]);
  auto* c = static_cast<float*>(at.c);
  if (block.columns > 0 && block.columns <= Tiles::most_vectors * lanes) [[likely]] {
    multiply_last_columns<Tiles>(block, a, b, bias, c, block.columns);
  } else {
    multiply_all_columns<Tiles>(block, a, b, bias, c);
  }
}

}  // namespace weft::detail::WEFT_TARGET
