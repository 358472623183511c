// The matrix tile for a B whose rows lie anywhere, and may overlap:
//
//   sums[output][i] = the sum over k of weights[output][k] * planes[offsets[k] + i]
//
// Its shape follows the number of outputs, down to one. Whole tiles are read and written.
#pragma once

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

struct PlaneBlock {
  const float* weights;  ///< In strips of a tile's rows, each depth x rows.
  const float* planes;
  const Index* offsets;
  Index depth;
  Index outputs;
  Index length;
  float* sums;
  Index sum_stride;
  bool adds;  ///< Whether to the sums that are there.
};

/// One step along the depth. The shorter side stays in registers while the longer passes by.
template <int Rows, int Vectors>
WEFT_INLINE void plane_step(const float* weights, const float* pixels, Vec (&sums)[Rows][Vectors]) {
  constexpr bool holds_weights = Rows < Vectors;
  constexpr int held_count = holds_weights ? Rows : Vectors;
  const auto fetch = [&](bool is_weight, int i) WEFT_INLINE_LAMBDA {
    return is_weight ? splat(weights[i]) : load(pixels + i * lanes);
  };
  Vec held[held_count];
  WEFT_UNROLL
  for (int i = 0; i < held_count; ++i) {
    held[i] = fetch(holds_weights, i);
  }
  WEFT_UNROLL
  for (int j = 0; j < Rows + Vectors - held_count; ++j) {
    const Vec passing = fetch(!holds_weights, j);
    WEFT_UNROLL
    for (int i = 0; i < held_count; ++i) {
      Vec& sum = holds_weights ? sums[i][j] : sums[j][i];
      sum = Rows == 1 ? multiply_add(held[i], passing, sum)
                      : Reals<float>::step(held[i], passing, sum);
    }
  }
}

/// A tile's stretch of the planes stays in L1 while the strips of weights pass by.
template <int Rows, int Vectors>
WEFT_NOINLINE void multiply_planes(const PlaneBlock& shared) noexcept {
  const PlaneBlock block = shared;
  for (Index at = 0; at < block.length; at += Vectors * lanes) {
    const float* weights = block.weights;
    const float* pixels = block.planes + at;
    for (Index output = 0; output < block.outputs; output += Rows) {
      Vec sums[Rows][Vectors];
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] = splat(0.0F);
      }
      for (Index k = 0; k < block.depth; ++k, weights += Rows) {
        plane_step(weights, as_computed(pixels + block.offsets[k]), sums);
      }
      float* to = block.sums + output * block.sum_stride + at;
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        float* place = to + i / Vectors * block.sum_stride + i % Vectors * lanes;
        const Vec sum = sums[i / Vectors][i % Vectors];
        store(place, block.adds ? sum + load(place) : sum);
      }
    }
  }
}

struct PlaneTile {
  Index rows;
  Index columns;
  double cycles;  ///< For a step along the depth.
  void (*multiply)(const PlaneBlock& block) noexcept;
};

/// A cycle does two multiply-adds, or about one and a third loads that may straddle cache lines.
template <int Rows, int Vectors>
inline constexpr PlaneTile plane_tile{
    Rows, Vectors* lanes,
    static_cast<double>(larger(Rows* Vectors * 11, Vectors * 15 + Rows * 10)) / 20,
    multiply_planes<Rows, Vectors>};

inline constexpr PlaneTile plane_tiles[] = {plane_tile<tile_rows, tile_vectors>,
                                            plane_tile<4, 3 * tile_vectors / 2>, plane_tile<3, 4>,
                                            plane_tile<1, 8>};

/// The one that takes least time for each pixel.
WEFT_INLINE const PlaneTile& plane_tile_for(Index outputs) {
  const auto cycles = [&](const PlaneTile& tile) {
    return static_cast<double>(divide_up(outputs, tile.rows)) * tile.cycles /
           static_cast<double>(tile.columns);
  };
  const PlaneTile* best = plane_tiles;
  for (const PlaneTile& tile : plane_tiles) {
    best = cycles(tile) < 0.97 * cycles(*best) ? &tile : best;
  }
  return *best;
}

}  // namespace weft::detail::WEFT_TARGET
