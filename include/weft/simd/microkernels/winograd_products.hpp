// The micro-kernel for Winograd's products: m = v u at one point, as a matrix product of tiles by
// input channels with input channels by output channels. It steps as GEMM's does. But these products
// are short and many, so it has no epilogue, and its tiles come in three heights that cover any
// number of rows with none to spare. Its depth is a list of runs, each with a u of its own:
//
//              v                        u                   m
//        +-------+-------+         +---------+         +---------+
//   tiles| run 0 | run 1 |    x    |  run 0  |  = tiles|         |
//        +-------+-------+         +---------+         +---------+
//                                  +---------+           outputs
//                                  |  run 1  |
//                                  +---------+
#pragma once

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// Output channels are computed in blocks of this many: enough that reading v again for each block
/// is cheap, and few enough to keep m small. It is the length of a row of m.
inline constexpr Index winograd_block_outputs = larger(32, nr<float>);

/// The height of the micro-kernel that is one vector wide: enough accumulators to hide their
/// latency. It is the tallest, so m needs fewer than this many spare rows.
inline constexpr int narrow_point_rows = 8;

/// Some consecutive input channels.
struct DepthRun {
  Index in_v;      ///< Where they begin in a row of v.
  const float* u;  ///< Their rows of the first panel, which is NR wide.
  Index depth;
};

/// One partial sum over the depth, for one point and one block of outputs.
struct PointProduct {
  const float* v;
  Index v_stride;
  Index tiles;
  const DepthRun* runs;
  Index run_count;
  Index u_panel_stride;
  Index u_ahead;  ///< From a run's u to the one that it will have next, which is prefetched.
  float* m;
  bool adds_to_m;
};

/// Multiplies `tiles` by `panels`. If the last micro-tile lacks rows it repeats the last row of v,
/// and writes to spare rows of m.
template <int Rows, int Vectors>
WEFT_NOINLINE void multiply_point_tiles(const PointProduct& product, Range tiles,
                                        Range panels) noexcept {
  constexpr Index width = nr<float>;
  constexpr int prefetched_lines = divide_up(Vectors * sizeof(Vec), 2 * 64);
  // Each row of micro-tiles prefetches its share of the next u, a little in each step.
  const Index ahead_per_step = divide_up(width, divide_up(product.tiles, mr));
  for (Index tile = tiles.begin; tile < tiles.end(); tile += Rows) {
    const float* rows[Rows];
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      rows[i] = as_computed(product.v + smaller(tile + i, product.tiles - 1) * product.v_stride);
    }
    const Index earlier_shares = divide_up(tile, mr) * ahead_per_step;
    for (Index panel = panels.begin; panel < panels.end(); ++panel) {
      Vec accumulators[Rows * Vectors];
      WEFT_UNROLL
      for (Vec& accumulator : accumulators) {
        accumulator = splat(0);
      }
      const DepthRun* run = product.runs;
      do {
        const float* u = run->u + panel * product.u_panel_stride;
        const float* ahead = advanced(u, product.u_ahead + earlier_shares * run->depth);
        Index k = run->in_v;
        const Index end = k + run->depth;
        do {
          Vec weights[Vectors];
          WEFT_UNROLL
          for (int j = 0; j < Vectors; ++j) {
            weights[j] = load(u + j * lanes);
          }
          WEFT_UNROLL
          for (int i = 0; i < Rows; ++i) {
            keep_order();
            const Vec element = splat(rows[i][k]);
            WEFT_UNROLL
            for (int j = 0; j < Vectors; ++j) {
              Vec& sum = accumulators[i * Vectors + j];
              sum = Reals<float>::multiply_accumulate(element, weights[j], sum);
            }
          }
          WEFT_UNROLL
          for (int line = 0; line < prefetched_lines; ++line) {
            prefetch<2>(ahead, line * 16);
          }
          ahead = advanced(ahead, ahead_per_step);
          u += width;
        } while (++k != end);
      } while (++run != product.runs + product.run_count);

      float* m = product.m + tile * winograd_block_outputs + panel * width;
      const auto place = [&](int i) WEFT_INLINE_LAMBDA {
        return m + i / Vectors * winograd_block_outputs + i % Vectors * lanes;
      };
      if (product.adds_to_m) {
        WEFT_UNROLL
        for (int i = 0; i < Rows * Vectors; ++i) {
          accumulators[i] += load(place(i));
        }
      }
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        store(place(i), accumulators[i]);
      }
    }
  }
}

/// The last panel, if it has only `vectors` of its vectors.
template <int Vectors = nr_vectors - 1>
WEFT_INLINE void multiply_narrow_panel(const PointProduct& product, Index panel, Index vectors) {
  if constexpr (Vectors > 0) {
    if (vectors != Vectors) {
      return multiply_narrow_panel<Vectors - 1>(product, panel, vectors);
    }
    constexpr int rows = Vectors == 1 ? narrow_point_rows : mr;
    multiply_point_tiles<rows, Vectors>(product, {0, product.tiles}, {panel, 1});
  }
}

/// Covers the rows with the fewest micro-tiles, of heights that are as even as they can be. With
/// MR = 6, 16 rows take 6 + 5 + 5, and 13 take 5 + 4 + 4.
WEFT_INLINE void multiply_point(const PointProduct& product, Index vectors) {
  const Range panels{0, vectors / nr_vectors};
  const Index count = divide_up(product.tiles, mr);
  const Index excess = count * mr - product.tiles;
  const Index shortest = smaller(larger(excess - count, 0), count);
  const Index shorter = smaller(excess - 2 * shortest, count - shortest);
  const Range tall_tiles{0, (count - shorter - shortest) * mr};
  const Range shorter_tiles{tall_tiles.end(), shorter * (mr - 1)};
  const Range shortest_tiles{shorter_tiles.end(), shortest * (mr - 2)};
  if (tall_tiles.size > 0) {
    multiply_point_tiles<mr, nr_vectors>(product, tall_tiles, panels);
  }
  if (shorter_tiles.size > 0) {
    multiply_point_tiles<mr - 1, nr_vectors>(product, shorter_tiles, panels);
  }
  if (shortest_tiles.size > 0) {
    multiply_point_tiles<mr - 2, nr_vectors>(product, shortest_tiles, panels);
  }
  multiply_narrow_panel(product, panels.end(), vectors % nr_vectors);
}

}  // namespace weft::detail::WEFT_TARGET
