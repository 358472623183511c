// GEMV for a small B: one row of floats times a matrix that is in the cache.
//
// One row has so few accumulators that each multiply-add would wait for the one before. So each
// vector of results has three, which take the steps in rotation and are added at the end:
//
//     the first takes k = 0, 3, 6, ...   the second k = 1, 4, 7, ...   the third k = 2, 5, 8, ...
//
// What then limits it is loading: every multiply-add needs a vector of B. A tile is four vectors
// wide, even where that is two panels, so that those four share one load from A. Every column is
// summed in the same order, wherever in a tile or a block it lies.
#pragma once

#include <weft/simd/microkernels/small_tile.hpp>

namespace weft::detail::WEFT_TARGET {

struct SmallGemvTiles {
  /// Twelve accumulators, which fit in sixteen registers.
  static constexpr int most_vectors = 4;
  static constexpr int chains = 3;

  template <int Vectors>
  WEFT_INLINE static void multiply(const Block& block, const float* a, const float* b,
                                   const float* bias, float* c, int last_lanes) {
    multiply_small_tiles<1, Vectors, chains>(block, a, b, bias, c, last_lanes);
  }
};

/// A MacroKernel for exactly one row, and a contiguous epilogue with at most one addend.
WEFT_INLINE void small_gemv(const Block& block, const Addresses& at) noexcept {
  multiply_small<SmallGemvTiles>(block, at);
}

}  // namespace weft::detail::WEFT_TARGET
