// The dot-product micro-kernel, for a C that is too narrow to fill a vector, or for a B whose
// columns are contiguous.
//
// The GEMM micro-kernel's vectors run along a row of C. These run along the depth, so each element
// of the tile has a whole accumulator, whose lanes are added at the end:
//
//     row i of A      [a0 a1 a2 a3] [a4 a5 a6 a7] ...
//     column j of B   [b0 b1 b2 b3] [b4 b5 b6 b7] ...
//     accumulator     [a0 b0 + a4 b4, a1 b1 + a5 b5, ...]  ->  c[i, j]
//
// A panel is one contiguous column of B. Nothing past the depth is read.
#pragma once

#include <weft/simd/microkernels/block.hpp>

namespace weft::detail::WEFT_TARGET {

/// NR is 4 because the lanes of four accumulators can be added at once. MR fills the registers.
inline constexpr int dot_nr = 4;
inline constexpr int dot_mr = vector_registers == 32 ? 4 : 3;

/// Computes the tile at `row` and `column`, and stores four sums for each of its rows, without the
/// epilogue. Columns past the block's last repeat it.
template <int Rows>
WEFT_INLINE void dot_microkernel(const Block& block, const Addresses& at, Index row, Index column,
                                 float* to, Index to_stride) {
  const float* a = static_cast<const float*>(at.a) + row * block.a_row_stride;
  const float* b[dot_nr];
  Vec accumulators[Rows][dot_nr];
  WEFT_UNROLL
  for (int j = 0; j < dot_nr; ++j) {
    const Index panel = smaller(column + j, block.columns - 1);
    b[j] = reinterpret_cast<const float*>(at.b + panel * block.b_panel_bytes);
    WEFT_UNROLL
    for (auto& of_row : accumulators) {
      of_row[j] = splat(0);
    }
  }
  const auto step = [&](Index k, const auto& load_vector) {
    Vec a_vectors[Rows];
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      a_vectors[i] = load_vector(a + i * block.a_row_stride + k);
      if constexpr (Rows > 1) {
        prefetch(a, (i + 2 * Rows) * block.a_row_stride + k);  // For two tiles further down.
      }
    }
    WEFT_UNROLL
    for (int j = 0; j < dot_nr; ++j) {
      const Vec b_vector = in_register(load_vector(b[j] + k));
      WEFT_UNROLL
      for (int i = 0; i < Rows; ++i) {
        accumulators[i][j] = multiply_add(a_vectors[i], b_vector, accumulators[i][j]);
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
  const auto add = [](Vec x, Vec y) { return x + y; };
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    store_four(to + i * to_stride, across_lanes(accumulators[i], add, lanes));
  }
}

/// The sums of several tiles are collected in a buffer of this size, and take the epilogue
/// together. For one tile alone it would cost too much.
inline constexpr Index dot_buffer_rows = Index{8} * dot_mr;
inline constexpr Index dot_buffer_columns = 16;

/// Rows of C that are narrower than a vector, and follow each other without gaps, take the epilogue
/// as one long row, in whole vectors. For that, an addend that all rows share is written out once
/// for each row.
class FlattenedEpilogue {
 public:
  WEFT_INLINE FlattenedEpilogue(const Block& block, const Addresses& at)
      : epilogue_{block.epilogue}, columns_{block.columns} {
    applies_ = epilogue_.contiguous && epilogue_.row_stride == columns_ && columns_ < lanes &&
               block.rows > dot_mr;
    for (int n = 0; applies_ && n < epilogue_.addend_count; ++n) {
      const Index stride = epilogue_.addends[n].row_stride;
      const bool is_shared = stride == 0;
      applies_ = is_shared || stride == columns_;
      for (Index row = 0; is_shared && row < smaller(block.rows, dot_buffer_rows); ++row) {
        store(repeated_[n] + row * columns_,
              load_first(static_cast<const float*>(at.addends[n]), static_cast<int>(columns_)));
      }
    }
  }

  [[nodiscard]] WEFT_INLINE bool applies() const { return applies_; }

  /// The rows of `sums` must follow each other without gaps too.
  WEFT_INLINE void finish(Addresses at, const float* sums, Range rows) const {
    for (int n = 0; n < epilogue_.addend_count; ++n) {
      at.addends[n] = epilogue_.addends[n].row_stride == 0 ? repeated_[n] : at.addends[n];
    }
    finish_stored(epilogue_, at, sums, 0, {rows.begin, 1}, {0, rows.size * columns_});
  }

 private:
  const Epilogue& epilogue_;
  Index columns_;
  bool applies_;
  float repeated_[2][dot_buffer_rows * lanes];
};

/// The dot-product MacroKernel.
WEFT_NOINLINE WEFT_FLATTEN inline void multiply_dots(const Block& block,
                                                     const Addresses& at) noexcept {
  const FlattenedEpilogue flattened{block, at};
  const Index stride = flattened.applies() ? block.columns : dot_buffer_columns;
  float buffer[dot_buffer_rows * dot_buffer_columns + lanes];
  for (Index column = 0; column < block.columns; column += dot_buffer_columns) {
    const Index columns = smaller(dot_buffer_columns, block.columns - column);
    for (Index row = 0; row < block.rows; row += dot_buffer_rows) {
      const Index rows = smaller(dot_buffer_rows, block.rows - row);
      // Tiles of MR rows, and then of single rows.
      for (Index i = 0; i < rows; i += rows - i >= dot_mr ? dot_mr : 1) {
        // From right to left: in a buffer without gaps, the spare sums of a row's last tile land on
        // the start of the next row, which must be written after them.
        const Index last_tile = (columns - 1) & -dot_nr;
        for (Index j = last_tile; j >= 0; j -= dot_nr) {
          if (rows - i >= dot_mr) {
            dot_microkernel<dot_mr>(block, at, row + i, column + j, &buffer[i * stride + j],
                                    stride);
          } else {
            dot_microkernel<1>(block, at, row + i, column + j, &buffer[i * stride + j], stride);
          }
        }
      }
      if (flattened.applies()) {
        flattened.finish(at, buffer, {row, rows});
      } else {
        finish_stored(block.epilogue, at, buffer, stride, {row, rows}, {column, columns});
      }
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
