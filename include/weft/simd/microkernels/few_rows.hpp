// The macro-kernel for an A of few rows, where fetching B takes about as long as multiplying.
//
// The GEMM micro-kernel runs down a whole panel for each row of tiles. With few rows that is too
// little work to repay packing B, or to hide its way from memory. Here B is read once, in slices
// that are only some steps deep, and all the rows of A meet a piece of it while that is in L1:
//
//              B, in place                              B, packed
//        +----+----+----+----+--- ...            +----+----+--- ...
//        |  0 |  1 |  2 |  3 |                   |  0 |  3 |        The numbers give the order
//        |  4 |  5 |  6 |  7 |                   |  1 |  4 |        of the pieces. Either way,
//        |  8 |  9 | 10 | 11 |                   |  2 |  5 |        memory is read in a few
//        <------- band ------>                                      sequential streams.
//
// Between slices, a band's accumulators wait in a buffer. Tiles are wide and one to three rows
// high, so no row is computed twice. The sums have the order, and the bits, of gemm.hpp's.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// A tile has 3 x 4 accumulators, and with three elements of A and a vector of B needs 16
/// registers.
inline constexpr int few_rows_mr = 3;
inline constexpr int few_rows_vectors = 4;
inline constexpr int few_rows_panels = few_rows_vectors / nr_vectors;
inline constexpr Index few_rows_nr = Index{few_rows_vectors} * lanes;

/// The size of the buffer, which leaves half of L1 free.
inline constexpr Index few_rows_buffer_floats = 4096;
inline constexpr Index most_few_rows = 24;

/// The depth of a slice. In place, each step is a stream of its own, and if rows are 4 KiB apart
/// they share a set of L1.
inline constexpr Index slice_in_place = 8;
inline constexpr Index slice_of_panels = lanes == 16 ? 128 : 32;

/// How many packed panels make a band.
inline constexpr Index streams_of_panels = 2;
static_assert(most_few_rows * streams_of_panels * nr<float> <= few_rows_buffer_floats);

/// One slice of a band, for one tile's width.
struct PieceOfB {
  const float* panels[few_rows_panels];
  Index column;
  Range depth;
};

template <int Rows>
WEFT_INLINE void few_rows_microkernel(const Block& block, const Addresses& at, Index row,
                                      const PieceOfB& b, float* waiting) {
  constexpr int count = Rows * few_rows_vectors;
  Vec accumulators[count];
  if (b.depth.begin == 0) {
    WEFT_UNROLL
    for (Vec& accumulator : accumulators) {
      accumulator = splat(0);
    }
  } else {
    WEFT_UNROLL
    for (int i = 0; i < count; ++i) {
      accumulators[i] = load(waiting + i * lanes);
    }
  }

  const float* a = static_cast<const float*>(at.a) + row * block.a_row_stride + b.depth.begin;
  const Index a_stride = block.a_row_stride;
  const Index b_stride = block.b_depth_stride;
  const auto step = [&](Index k) WEFT_INLINE_LAMBDA {
    Vec a_elements[Rows];
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      a_elements[i] = splat(a[i * a_stride + k]);
    }
    WEFT_UNROLL
    for (int v = 0; v < few_rows_vectors; ++v) {
      keep_order();
      const Vec b_vector = load(b.panels[v / nr_vectors] + k * b_stride + v % nr_vectors * lanes);
      WEFT_UNROLL
      for (int i = 0; i < Rows; ++i) {
        Vec& accumulator = accumulators[i * few_rows_vectors + v];
        accumulator = Reals<float>::multiply_accumulate(a_elements[i], b_vector, accumulator);
      }
    }
  };
  if (Rows == 1 && b.depth.size == slice_in_place) {
    // Only bandwidth matters to one row. Unrolled, each load follows one row of B, which is the
    // pattern that a hardware prefetcher looks for.
    WEFT_UNROLL
    for (int k = 0; k < slice_in_place; ++k) {
      step(k);
    }
  } else {
    for (Index k = 0; k < b.depth.size; ++k) {
      step(k);
    }
  }

  if (b.depth.end() == block.depth) {
    finish_tile<float>(block, at, TileRows<Rows>{block, {row, Rows}}, b.column, accumulators);
    return;
  }
  WEFT_UNROLL
  for (int i = 0; i < count; ++i) {
    store(waiting + i * lanes, accumulators[i]);
  }
}

/// A MacroKernel for up to most_few_rows rows. It reads every panel at its full width, NR.
WEFT_NOINLINE inline void multiply_few_rows(const Block& block, const Addresses& at) noexcept {
  constexpr Index width = nr<float>;
  alignas(64) float buffer[few_rows_buffer_floats];
  const bool in_place = is_in_place<float>(block);
  const Index slice = in_place ? slice_in_place : slice_of_panels;
  const Index widest_band = few_rows_buffer_floats / few_rows_nr / block.rows * few_rows_nr;
  const Index band = in_place ? widest_band : streams_of_panels * width;
  const Index last_panel = (block.columns - 1) / width;

  for (Index first = 0; first < block.columns; first += band) {
    const Index end = smaller(first + band, block.columns);
    PieceOfB piece;
    piece.depth = {};
    do {
      piece.depth.size = smaller(slice, block.depth - piece.depth.begin);
      float* waiting = buffer;
      for (piece.column = first; piece.column < end; piece.column += few_rows_nr) {
        WEFT_UNROLL
        for (int i = 0; i < few_rows_panels; ++i) {
          // Past the last panel, that one is read again, and its results are dropped.
          const Index panel = smaller(piece.column / width + i, last_panel);
          piece.panels[i] = reinterpret_cast<const float*>(at.b + panel * block.b_panel_bytes) +
                            piece.depth.begin * block.b_depth_stride;
        }
        // Four rows are best taken as two and two.
        Index row = 0;
        for (Index left = block.rows; left == 3 || left > 4; left -= 3, row += 3) {
          few_rows_microkernel<3>(block, at, row, piece, waiting + row * few_rows_nr);
        }
        for (; row + 2 <= block.rows; row += 2) {
          few_rows_microkernel<2>(block, at, row, piece, waiting + row * few_rows_nr);
        }
        if (row < block.rows) {
          few_rows_microkernel<1>(block, at, row, piece, waiting);
        }
        waiting += block.rows * few_rows_nr;
      }
      piece.depth.begin = piece.depth.end();
    } while (piece.depth.begin < block.depth);
  }
}

}  // namespace weft::detail::WEFT_TARGET
