// A GEMM macro-kernel for where the processor's own multiply-add does not round as
// Precision::reproducible has it: floats are fused even on SSE2 and in WebAssembly, and doubles are
// fused nowhere.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>
#include <weft/simd/wide_vecs.hpp>

namespace weft::detail::WEFT_TARGET {

template <class Weight>
struct OrderedReals : Reals<Weight> {
  WEFT_INLINE static Vec multiply_accumulate(Vec a, Vec b, Vec accumulator) {
    return fused_multiply_add(a, b, accumulator);
  }
  WEFT_INLINE static Doubles multiply_accumulate(Doubles a, Doubles b, Doubles accumulator) {
    return unfused(a * b) + accumulator;
  }
};

/// The emulation is long, and needs the registers that a taller tile would take.
inline constexpr int ordered_mr = has_fma ? short_mr : 2;

/// A MacroKernel with one size of tile, but for a few columns of doubles. It may read every panel
/// at its full width, NR.
template <class Arithmetic>
WEFT_NOINLINE void multiply_in_order(const Block& block, const Addresses& at) noexcept {
  if constexpr (std::is_same_v<typename Arithmetic::Sum, double>) {
    if (block.columns <= lanes_of<double>) {
      return cover_rows_with_tiles<Arithmetic, 1>(block, at, {0, block.columns}, {});
    }
  }
  for (Index row = 0; row < block.rows; row += ordered_mr) {
    multiply_tiles<Arithmetic, ordered_mr, nr_vectors>(
        block, at, {row, smaller(ordered_mr, block.rows - row)}, {0, block.columns}, {});
  }
}

}  // namespace weft::detail::WEFT_TARGET
