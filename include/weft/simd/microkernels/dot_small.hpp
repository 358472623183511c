// The dot-product micro-kernel for a product that lasts only nanoseconds, such as the last layer of
// a classifier on one row. It adds in the same order as dot.hpp, but each tile of one row takes its
// epilogue in registers, with no buffer. The limits of small_tile.hpp apply.
#pragma once

#include <weft/simd/four_lanes.hpp>
#include <weft/simd/microkernels/block.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// The lanes of four accumulators can be added at once.
inline constexpr int small_dot_columns = 4;

/// One row of A times `columns` columns of B, from 1 to 4. Any further accumulators repeat the
/// last.
WEFT_NOINLINE WEFT_FLATTEN inline void multiply_small_dot_tile(const Block& block, const float* a,
                                                               const std::byte* first_column,
                                                               const float* bias, float* c,
                                                               int columns) noexcept {
  using Sums = Vecs<small_dot_columns>;
  const float* b[small_dot_columns];
  WEFT_UNROLL
  for (int j = 0; j < small_dot_columns; ++j) {
    b[j] = reinterpret_cast<const float*>(first_column);
    first_column += j + 1 < columns ? block.b_panel_bytes : 0;
  }
  Sums sums = splat(0);
  for_each_vector(block.depth, [&](Index k, int count) {
    const Sums b_vectors = Sums::from([&](int j) { return gather(b[j] + k, 1, count); });
    sums = multiply_add(gather(a + k, 1, count), b_vectors, sums);
  });

  Vec results[] = {across_lanes(
      sums.of, [](Vec x, Vec y) { return x + y; }, lanes)};
  apply_epilogue<float, float, 1>(block.epilogue, {.addends = {bias}}, results,
                                  [&](const float* origin, const Addend& /*addend*/, int /*i*/) {
                                    return load_first_of_four(origin, columns);
                                  });
  store_first_of_four(c, results[0], columns);
}

WEFT_NOINLINE inline void multiply_small_dot_tiles(const Block& block, const float* a,
                                                   const std::byte* b, const float* bias,
                                                   float* c) noexcept {
  for (Index row = 0; row < block.rows; ++row) {
    for (Index column = 0; column < block.columns; column += small_dot_columns) {
      multiply_small_dot_tile(block, a + row * block.a_row_stride, b + column * block.b_panel_bytes,
                              advanced(bias, column), c + row * block.epilogue.row_stride + column,
                              static_cast<int>(smaller(small_dot_columns, block.columns - column)));
    }
  }
}

/// A MacroKernel for a block that is not empty. A panel is one contiguous column of B.
WEFT_INLINE void small_dots(const Block& block, const Addresses& at) noexcept {
  const auto* a = static_cast<const float*>(at.a);
  const auto* bias = static_cast<const float*>(at.addends[0]);
  auto* c = static_cast<float*>(at.c);
  if (block.rows == 1 && block.columns <= small_dot_columns) [[likely]] {
    multiply_small_dot_tile(block, a, at.b, bias, c, static_cast<int>(block.columns));
  } else {
    multiply_small_dot_tiles(block, a, at.b, bias, c);
  }
}

}  // namespace weft::detail::WEFT_TARGET
