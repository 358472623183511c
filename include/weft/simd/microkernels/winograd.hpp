// The micro-kernel of lean Winograd: the products m = u * v of F(4x4, 3x3), from filters g that are
// stored untransformed, at a quarter of u's size. That suits a layer with few tiles, which would
// otherwise spend its time waiting for u to arrive. simd/winograd.hpp explains the names.
//
// The accumulators hold one row of six points, for a few tiles and one vector of output channels.
// The first tiles make that row of u in registers and leave it in L1, where the later tiles find
// it.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>
#include <weft/simd/winograd.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr int lean_points = 6;  ///< Along one axis.
inline constexpr int lean_taps = 3 * 3;

/// The tiles of one call. Their accumulators leave a quarter of the registers for the transform.
inline constexpr int lean_tiles = vector_registers / 8;

/// Input channels are transformed in blocks of this many, which lie together in v.
inline constexpr Index winograd_block_inputs = 32;

/// Where the micro-kernel gets its row of u.
enum class RowOfU {
  stored,           ///< An earlier call left it in LeanArgs::u.
  from_one_row,     ///< For the points 0 and infinity, it comes from the first or last row of taps.
  from_three_rows,  ///< For the other points it comes from all three.
};

/// One row of points, over one block of input channels.
struct LeanArgs {
  const float* g;  ///< [input][tap][lane]
  float point;     ///< The point that this row stands for.
  float* u;        ///< [input][column of points][lane]
  Index depth;     ///< The input channels in the block.
  bool adds_to_m;
  const float* ahead;  ///< This row's share of the next block of g, to prefetch.
};

template <RowOfU source, bool stores_u = false>
WEFT_NOINLINE void lean_microkernel(const LeanArgs& shared, const float* v, float* m) noexcept {
  constexpr int points = lean_points;
  const LeanArgs args = shared;  // A copy, which the compiler knows the stores cannot change.
  Vec accumulators[points * lean_tiles];
  WEFT_UNROLL
  for (Vec& accumulator : accumulators) {
    accumulator = splat(0);
  }
  const float* g = args.g;
  const float* ahead = args.ahead;
  float* u = args.u;
  for (const float* end = v + args.depth; v != end;
       ++v, g += lean_taps * lanes, u += points * lanes) {
    const auto accumulate_column = [&](int column, Vec u_element) WEFT_INLINE_LAMBDA {
      keep_order();
      if constexpr (stores_u) {
        store(u + column * lanes, u_element);
      }
      WEFT_UNROLL
      for (int tile = 0; tile < lean_tiles; ++tile) {
        const int i = tile * points + column;
        accumulators[i] =
            broadcast_multiply_accumulate(v[i * winograd_block_inputs], u_element, accumulators[i]);
      }
    };
    if constexpr (source == RowOfU::stored) {
      WEFT_UNROLL
      for (int column = 0; column < points; ++column) {
        accumulate_column(column, in_register(load(u + column * lanes)));
      }
    } else {
      // Down the columns: evaluate each column of taps at this row's point, by Horner's rule.
      Vec taps[3];
      WEFT_UNROLL
      for (int i = 0; i < 3; ++i) {
        taps[i] = load(g + i * lanes);
        if constexpr (source == RowOfU::from_three_rows) {
          const Vec rest =
              plus_scaled(load(g + (3 + i) * lanes), args.point, load(g + (6 + i) * lanes));
          taps[i] = plus_scaled(taps[i], args.point, rest);
        }
        taps[i] = in_register(taps[i]);
      }
      // Along the row: evaluate those three at 0, at infinity, and at each point and its negative.
      accumulate_column(0, taps[0]);
      accumulate_column(points - 1, taps[2]);
      WEFT_UNROLL
      for (int column = 1; column < points - 1; column += 2) {
        const float point = point_sets[lean_points].values[column];
        const Vec even = plus_scaled(taps[0], point * point, taps[2]);
        accumulate_column(column, plus_scaled(even, point, taps[1]));
        accumulate_column(column + 1, minus_scaled(even, point, taps[1]));
      }
      prefetch<2>(ahead, 0);
      prefetch<2>(ahead, lanes);
      ahead = advanced(ahead, lean_taps * lanes / points);
    }
  }
  WEFT_UNROLL
  for (int i = 0; i < points * lean_tiles; ++i) {
    float* to = m + i * lanes;
    store(to, args.adds_to_m ? accumulators[i] + load(to) : accumulators[i]);
  }
}

/// Makes m for one vector of output channels. `tiles` is a multiple of lean_tiles. Each block of
/// the filters is prefetched while the one before it is used. The layouts are:
///
///   g   [input][tap][lane]
///   v   [block of inputs][row of points][tile][column of points][input]
///   m   [row of points][tile][column of points][lane]
inline void multiply_lean(const float* g, const float* v, float* m, Index inputs,
                          Index tiles) noexcept {
  using enum RowOfU;
  constexpr Index points = lean_points;
  constexpr Index block_inputs = winograd_block_inputs;
  constexpr Index block_floats = block_inputs * lean_taps * lanes;
  constexpr Index last_row_of_taps = 2 * 3 * lanes;
  // By whether the row needs all the taps, and then by whether later tiles will need u.
  static constexpr decltype(&lean_microkernel<stored>) for_first_tiles[2][2] = {
      {lean_microkernel<from_one_row>, lean_microkernel<from_one_row, true>},
      {lean_microkernel<from_three_rows>, lean_microkernel<from_three_rows, true>}};
  alignas(64) float u[block_inputs * points * lanes];
  for (Index first = 0; first < inputs; first += block_inputs, g += block_floats) {
    for (Index row = 0; row < points; ++row) {
      const bool is_infinity = row == points - 1;
      const LeanArgs args{.g = g + (is_infinity ? last_row_of_taps : 0),
                          .point = point_sets[lean_points].values[row],
                          .u = u,
                          .depth = smaller(block_inputs, inputs - first),
                          .adds_to_m = first > 0,
                          .ahead = advanced(g, block_floats + row * block_floats / points)};
      const bool needs_all_taps = row != 0 && !is_infinity;
      auto microkernel = for_first_tiles[needs_all_taps][tiles > lean_tiles];
      for (Index tile = 0; tile < tiles; tile += lean_tiles) {
        microkernel(args, v, m + (row * tiles + tile) * points * lanes);
        microkernel = lean_microkernel<stored>;
        v += lean_tiles * points * block_inputs;
      }
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
