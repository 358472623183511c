// GEMV for a large B: one row times a matrix that comes from memory.
//
// Each element of B is used once, so only bandwidth matters, and a core fetches faster from several
// sequential streams than from one. A packed B is therefore cut into four runs of panels, which are
// read side by side:
//
//     panels       0  1  2 | 3  4  5 | 6  7  8 | 9 10 11
//     first pass   ^         ^         ^         ^
//     second pass     ^         ^         ^         ^
//
// When B is read in place, its rows are the streams.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// How many panels are read side by side.
inline constexpr int gemv_streams = 4;

/// The depth of a block when a large B is read in place: how many rows are read side by side.
inline constexpr int gemv_streamed_rows = 8;

/// For a block of that depth. The loop over its rows is unrolled, so that each load instruction
/// follows one row, which is the pattern that a hardware prefetcher looks for.
template <class Arithmetic>
WEFT_INLINE void streaming_gemv_in_place(const Block& block, const Addresses& at) {
  using Sum = typename Arithmetic::Sum;
  const auto* b = reinterpret_cast<const typename Arithmetic::B*>(at.b);
  const Index b_stride = block.b_depth_stride;
  VecOf<Sum> a[gemv_streamed_rows];
  WEFT_UNROLL
  for (int k = 0; k < gemv_streamed_rows; ++k) {
    a[k] = Arithmetic::load_a(static_cast<const typename Arithmetic::A*>(at.a) + k);
  }
  for (Index column = 0; column < block.columns; column += nr<Sum>) {
    VecOf<Sum> accumulators[nr_vectors];
    WEFT_UNROLL
    for (int i = 0; i < gemv_streamed_rows * nr_vectors; ++i) {
      const int k = i / nr_vectors;
      const int v = i % nr_vectors;
      const auto b_vector =
          Arithmetic::load_b(b + k * b_stride + column + v * Arithmetic::b_per_vector);
      accumulators[v] = Arithmetic::multiply_accumulate(
          a[k], b_vector, k == 0 ? splat_as<Sum>(0) : accumulators[v]);
    }
    finish_tile<Sum>(block, at, TileRows<1>{block, {0, 1}}, column, accumulators);
  }
}

/// A MacroKernel for exactly one row. It reads every panel at its full width, NR.
template <class Arithmetic>
WEFT_NOINLINE void streaming_gemv(const Block& block, const Addresses& at) noexcept {
  using Sum = typename Arithmetic::Sum;
  using B = typename Arithmetic::B;
  constexpr Index width = nr<Sum>;
  constexpr int accumulator_count = gemv_streams * nr_vectors;
  if constexpr (Arithmetic::kr == 1 && !std::is_same_v<B, float>) {  // Floats have few_rows.hpp.
    if (block.depth == gemv_streamed_rows && is_in_place<B, Sum>(block)) {
      return streaming_gemv_in_place<Arithmetic>(block, at);
    }
  }
  const auto* a = static_cast<const typename Arithmetic::A*>(at.a);
  const Index panels = divide_up(block.columns, width);
  const Index passes = divide_up(panels, gemv_streams);

  for (Index pass = 0; pass < passes; ++pass) {
    const B* b[gemv_streams];
    VecOf<Sum> accumulators[accumulator_count];
    WEFT_UNROLL
    for (int i = 0; i < accumulator_count; ++i) {
      const int stream = i / nr_vectors;
      // A stream that has run out of panels reads the last again, and its results are dropped.
      const Index panel = smaller(pass + stream * passes, panels - 1);
      b[stream] = reinterpret_cast<const B*>(at.b + panel * block.b_panel_bytes);
      accumulators[i] = splat_as<Sum>(0);
    }
    for (Index k = 0, offset = 0; k < block.depth;
         k += Arithmetic::kr, offset += block.b_depth_stride) {
      const auto a_element = Arithmetic::load_a(a + k);
      WEFT_UNROLL
      for (int i = 0; i < accumulator_count; ++i) {
        keep_order();
        const B* from = b[i / nr_vectors] + offset + i % nr_vectors * Arithmetic::b_per_vector;
        accumulators[i] =
            Arithmetic::multiply_accumulate(a_element, Arithmetic::load_b(from), accumulators[i]);
      }
    }

    Sum stored[gemv_streams * width];
    WEFT_UNROLL
    for (int i = 0; i < accumulator_count; ++i) {
      store_as(stored + i * lanes_of<Sum>, accumulators[i]);
    }
    const Sum* of_stream = stored;
    for (Index column = pass * width; column < block.columns;
         column += passes * width, of_stream += width) {
      finish_stored(block.epilogue, at, of_stream, 0, {0, 1},
                    {column, smaller(width, block.columns - column)});
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
