// The macro-kernel for both products of blocks.hpp, around matmul's micro-kernel.
//
// B and C are one panel of NR queries each, so the tiles form a single column. Matmul's own
// macro-kernel would do, but its general epilogue weighs on so short a depth. This one also applies
// the online softmax's correction to O as it adds to it, which saves a pass over O.
#pragma once

#include <weft/backends/cpu/copy/float_rows.hpp>
#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// NR, the width of the micro-kernel.
inline constexpr Index queries_per_panel = nr<float>;

/// The rows of a tile that is one vector wide. Eight accumulators keep two multipliers busy through
/// the four cycles that each result takes.
inline constexpr int narrow_mr = 8;

/// C = A B, or C = C * corrections + A B. The rows of B and C are queries_per_panel apart.
struct PanelProduct {
  Index rows;
  Index depth;
  FloatRows a;
  const float* b;
  float* c;
  const float* corrections = nullptr;  ///< One for each column.
};

/// The tile whose first row is `first`. If it lacks rows, it computes the last one again.
template <int Rows, int Vectors>
WEFT_INLINE void multiply_panel_tile(const PanelProduct& product, Index first) {
  const Block block{.a_row_stride = product.a.stride,
                    .epilogue = {.row_stride = queries_per_panel}};
  const TileRows<Rows> rows{block, {first, product.rows - first}};
  Vec accumulators[Rows * Vectors];
  WEFT_UNROLL
  for (Vec& accumulator : accumulators) {
    accumulator = splat(0);
  }
  gemm_microkernel<Reals<float>, Rows, Vectors>({block, {.a = product.a.data}, rows}, product.b,
                                                queries_per_panel, product.depth, {}, 0, 0,
                                                accumulators);

  float* const c = product.c + first * queries_per_panel;
  const auto place_of = [&](int i) WEFT_INLINE_LAMBDA {
    return c + rows.c_offset[i / Vectors] + i % Vectors * lanes;
  };
  if (const float* corrections = product.corrections) {
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      accumulators[i] = Reals<float>::multiply_accumulate(
          load(place_of(i)), load(corrections + i % Vectors * lanes), accumulators[i]);
    }
  }
  WEFT_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    store(place_of(i), accumulators[i]);
  }
}

template <int Vectors>
WEFT_NOINLINE void multiply_panel_tiles(const PanelProduct& product) noexcept {
  if constexpr (Vectors == 1) {
    for (Index row = 0; row < product.rows; row += narrow_mr) {
      multiply_panel_tile<narrow_mr, 1>(product, row);
    }
  } else {
    for (Index row = 0; row < product.rows;) {
      // Short tiles end the column if they cover it with fewer rows than tall ones would.
      const Index left = product.rows - row;
      if (left <= short_mr || (left > mr && left <= 2 * short_mr)) {
        multiply_panel_tile<short_mr, Vectors>(product, row);
        row += short_mr;
      } else {
        multiply_panel_tile<mr, Vectors>(product, row);
        row += mr;
      }
    }
  }
}

/// Computes the first `width` columns of C, which are a whole number of vectors.
template <int Vectors = nr_vectors>
WEFT_INLINE void multiply_panel(const PanelProduct& product, Index width) {
  if constexpr (Vectors > 1) {
    if (width < Index{Vectors} * lanes) {
      return multiply_panel<Vectors - 1>(product, width);
    }
  }
  multiply_panel_tiles<Vectors>(product);
}

}  // namespace weft::detail::WEFT_TARGET
