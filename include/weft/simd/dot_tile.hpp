// The tile for a result too narrow to fill a vector, or for a B whose columns are contiguous. Its
// vectors run along the depth, and their lanes are added at the end.
//
// A panel is one column of B, contiguous. Nothing past the depth is read.
#pragma once

#include <weft/simd/block.hpp>

namespace weft::detail::WEFT_TARGET {

// Four columns' lanes can be added at once. The rows fill the registers.
inline constexpr int dot_columns = 4;
inline constexpr int dot_rows = WEFT_VECTOR_BITS == 512 ? 4 : 3;

/// Stores a vector for each row, the first four lanes of which are its sums. Columns past the
/// block's last repeat it.
template <int Rows, bool streams>
WEFT_INLINE void multiply_dot_tile(const Block& block, const Addresses& at, Index row, Index column,
                                   float* to, Index to_stride) {
  const float* a = static_cast<const float*>(at.a) + row * block.a_row_stride;
  const float* b[dot_columns];
  Vec sums[Rows][dot_columns];
  WEFT_UNROLL
  for (int j = 0; j < dot_columns; ++j) {
    const Index source = smaller(column + j, block.columns - 1);
    b[j] = reinterpret_cast<const float*>(at.b + source * block.b_panel_bytes);
    WEFT_UNROLL
    for (auto& of_row : sums) {
      of_row[j] = splat(0);
    }
  }
  const auto step = [&](Index k, const auto& read) {
    Vec a_part[Rows];
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      a_part[i] = read(a + i * block.a_row_stride + k);
      if constexpr (Rows > 1) {
        prefetch(a, (i + 2 * Rows) * block.a_row_stride + k);
      }
    }
    WEFT_UNROLL
    for (int j = 0; j < dot_columns; ++j) {
      if constexpr (streams) {
        read_ahead(b[j] + k);
        prefetch<2>(at.ahead, reinterpret_cast<const std::byte*>(b[j] + k) - at.b);
      }
      const Vec b_part = in_register(read(b[j] + k));
      WEFT_UNROLL
      for (int i = 0; i < Rows; ++i) {
        sums[i][j] = multiply_add(a_part[i], b_part, sums[i][j]);
      }
    }
  };
  Index k = 0;
  for (; k + lanes <= block.depth; k += lanes) {
    step(k, [](const float* from) { return load(from); });
  }
  if (const auto count = static_cast<int>(block.depth - k); count > 0) {
    step(k, [count](const float* from) { return load_first(from, count); });
  }
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    store(to + i * to_stride, across_lanes(
                                  sums[i], [](Vec x, Vec y) { return x + y; }, lanes));
  }
}

/// A MultiplyBlock. It gathers some tiles' sums before it finishes them, to spread that cost.
/// If it `streams`, B comes from memory, and `at.ahead` is as much again that is needed next.
template <bool streams = false>
WEFT_NOINLINE WEFT_FLATTEN void multiply_dots(const Block& block, const Addresses& at) noexcept {
  constexpr Index most_rows = 8 * dot_rows;
  constexpr Index most_columns = 16;
  constexpr Index stride = most_columns + lanes;
  float sums[most_rows * stride];
  for (Index column = 0; column < block.columns; column += most_columns) {
    const Index columns = smaller(most_columns, block.columns - column);
    for (Index row = 0; row < block.rows; row += most_rows) {
      const Index rows = smaller(most_rows, block.rows - row);
      for (Index i = 0; i < rows; i += rows - i >= dot_rows ? dot_rows : 1) {
        for (Index j = 0; j < columns; j += dot_columns) {
          if (rows - i >= dot_rows) {
            multiply_dot_tile<dot_rows, streams>(block, at, row + i, column + j,
                                                 &sums[i * stride + j], stride);
          } else {
            multiply_dot_tile<1, streams>(block, at, row + i, column + j, &sums[i * stride + j],
                                          stride);
          }
        }
      }
      finish_stored(block.epilogue, at, sums, stride, {row, rows}, {column, columns});
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
