// The micro-kernel for Winograd's products: m = v u at one point, as a matrix product of tiles by
// input channels with input channels by output channels. It steps as GEMM's does. But these
// products are short and many, so it has no epilogue, and its tiles come in three heights that
// cover any number of rows with none to spare. Its depth is a list of runs, each with a u of its
// own:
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
  Range in_v;      ///< Where they lie in a row of v.
  const float* u;  ///< Their rows of the first panel, which is NR wide.
};

/// One partial sum over the depth, for one point and one block of outputs.
struct PointProduct {
  const float* v;
  const float* next_v;  ///< The next point's, which is prefetched.
  Index v_stride;
  Index tiles;
  const DepthRun* runs;
  Index run_count;
  Index u_panel_stride;
  Index u_ahead;         ///< From a run's u to the one that it will have next, which is prefetched.
  Index ahead_per_step;  ///< NR, shared among the rows of micro-tiles.
  float* m;
  bool adds_to_m;
};

/// A micro-tile's share of the next point's operands, which it prefetches while it works on a run.
struct PointPrefetch {
  const float* v;
  const float* u;
  Index u_per_step;
};

/// Adds one run's products to a micro-tile's accumulators.
template <int Rows, int Vectors>
WEFT_INLINE void accumulate_run(const float* const (&rows)[Rows], Range depth, const float* u,
                                PointPrefetch ahead, Vec (&accumulators)[Rows * Vectors]) {
  const auto rank_1_update = [&](Index k, int step) WEFT_INLINE_LAMBDA {
    Vec weights[Vectors];
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      weights[j] = load(u + step * nr<float> + j * lanes);
    }
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      keep_order();
      const Vec element = splat(rows[i][k + step]);
      WEFT_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        Vec& sum = accumulators[i * Vectors + j];
        sum = Reals<float>::multiply_accumulate(element, weights[j], sum);
      }
    }
  };
  // As in GEMM, only the wide micro-kernels repay unrolling.
  constexpr int steps = Vectors == nr_vectors && WEFT_VECTOR_BITS > 128 ? k_unroll : 1;
  // Two rows of micro-tiles can prefetch all that one reads.
  constexpr int cache_lines = divide_up(steps * Vectors * sizeof(Vec), 2 * 64);
  Index k = depth.begin;
  for (const Index end = k + (depth.size & -steps); k != end; k += steps) {
    WEFT_UNROLL
    for (int step = 0; step < steps; ++step) {
      rank_1_update(k, step);
    }
    WEFT_UNROLL
    for (int line = 0; line < cache_lines; ++line) {
      prefetch<2>(ahead.u, line * 16);
    }
    prefetch<2>(ahead.v, 0);
    ahead.u = advanced(ahead.u, steps * ahead.u_per_step);
    ahead.v = advanced(ahead.v, steps * Rows * nr<float> / winograd_block_outputs);
    u += steps * nr<float>;
  }
  for (; steps > 1 && k != depth.end(); ++k, u += nr<float>) {
    rank_1_update(k, 0);
  }
}

/// Multiplies `tiles` by `panels`. If the last micro-tile lacks rows it repeats the last row of v,
/// and writes to spare rows of m.
template <int Rows, int Vectors>
WEFT_NOINLINE void multiply_point_tiles(const PointProduct& product, Range tiles,
                                        Range panels) noexcept {
  constexpr Index width = nr<float>;
  for (Index tile = tiles.begin; tile < tiles.end(); tile += Rows) {
    const float* rows[Rows];
    const float* row = product.v + tile * product.v_stride;
    const float* last_row = product.v + (product.tiles - 1) * product.v_stride;
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      rows[i] = as_computed(row);
      row = row == last_row ? row : row + product.v_stride;
    }
    // Each row of micro-tiles prefetches its share of the next u. Between them, its panels
    // prefetch as much of the next v as they read of this one.
    const Index earlier_shares = (tile + mr - 1) / mr * product.ahead_per_step;
    for (Index panel = panels.begin; panel < panels.end(); ++panel) {
      Vec accumulators[Rows * Vectors];
      WEFT_UNROLL
      for (Vec& accumulator : accumulators) {
        accumulator = splat(0);
      }
      const DepthRun* run = product.runs;
      do {
        const float* u = run->u + panel * product.u_panel_stride;
        const Range depth = run->in_v;
        const Index v_share = depth.begin * product.tiles +
                              (tile + panel * Rows * width / winograd_block_outputs) * depth.size;
        const PointPrefetch ahead{.v = advanced(product.next_v, v_share),
                                  .u = advanced(u, product.u_ahead + earlier_shares * depth.size),
                                  .u_per_step = product.ahead_per_step};
        accumulate_run<Rows, Vectors>(rows, depth, u, ahead, accumulators);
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
