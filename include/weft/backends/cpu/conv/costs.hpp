// The terms that the algorithms' estimates of time are made of, in cycles. The rates here and in
// each algorithm's cost function were fitted to timings of some fifty layers on Zen 3. They only
// serve to rank algorithms and to divide work, so only their proportions matter.
#pragma once

#include <weft/backends/cpu/conv/algorithm.hpp>
#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// How fast filters arrive from L3, or else from memory.
///
/// A cycle in these estimates is the time of two vector multiply-adds. At 512 bits Zen 4 takes two
/// of its own cycles for that, in which twice as many bytes arrive. Intel's servers read L3 at half
/// a Zen's rate. Only here and in paired.hpp does the choice of algorithm, and with it the result's
/// bits, depend on the processor's family.
WEFT_INLINE double bytes_per_cycle(bool from_l3) {
#if WEFT_VECTOR_BITS == 512
  if (__builtin_cpu_is("amdfam19h")) {
    return from_l3 ? 32 : 8;
  }
  if (__builtin_cpu_is("intel")) {
    return from_l3 ? 8 : 4;
  }
#endif
  return from_l3 ? 16 : 4;
}

inline constexpr double cycles_to_move_singly = 2;

/// The time to move one element into or out of a contiguous line. In the image, that line's
/// elements are `stride` apart, and neighbouring lines are `cross_stride` apart.
WEFT_INLINE double cycles_to_move(Index stride, Index cross_stride) {
  if (stride == 1) {
    return 0.2;  // A plain copy.
  }
  if (stride == 2 || cross_stride == 1) {
    return 0.6;  // Shuffles of whole vectors: every second element, or a transpose.
  }
  return cycles_to_move_singly;
}

/// The time to stage one group's input channels of one pixel, with the channels last.
WEFT_INLINE double cycles_to_stage_pixel(const Conv& conv) {
  const Index inputs = conv.w.input.size;
  const bool too_few_to_transpose = inputs < 3 && conv.x.channel.stride != 1;
  const double each = too_few_to_transpose
                          ? cycles_to_move_singly
                          : cycles_to_move(conv.x.channel.stride, conv.x.column().stride);
  return 2 + real_product(inputs) * each;
}

/// The epilogue's time for a line of sums: starting it, the arithmetic, and the move into y.
WEFT_INLINE double cycles_to_finish_line(Index length, Index stride, Index cross_stride) {
  return 6 + real_product(length) * (0.1 + cycles_to_move(stride, cross_stride));
}

/// The epilogue's time for one pixel, from sums that have their channels last.
WEFT_INLINE double cycles_to_finish_pixel(const Conv& conv, Index outputs) {
  return cycles_to_finish_line(outputs, conv.y.channel.stride, conv.y.column().stride);
}

/// The epilogue's time for one row of one channel, from sums that lie in planes.
WEFT_INLINE double cycles_to_finish_row(const Conv& conv, Index columns) {
  // Every second element can be loaded by vectors but not stored, so that stride earns no discount.
  const Index stride = conv.y.column().stride == 2 ? 0 : conv.y.column().stride;
  return cycles_to_finish_line(columns, stride, conv.y.channel.stride);
}

/// The time of a product on GEMM's micro-kernel, which does two vector multiply-adds in a cycle.
WEFT_INLINE double cycles_to_multiply(Index rows, Index columns, Index depth) {
  const Index padded_rows = larger(round_up(rows, 2), short_mr);
  const Index vectors = divide_up(columns, lanes);
  // A last panel that is one vector wide has too few accumulators to hide their latency.
  const double narrow_panel_penalty = vectors % nr_vectors == 1 ? 0.4 : 0;
  const double each_accumulator = real_product(depth) * 0.53 + 3;
  return real_product(padded_rows) * (real_product(vectors) + narrow_panel_penalty) *
         each_accumulator;
}

}  // namespace weft::detail::WEFT_TARGET
