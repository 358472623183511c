// The matrix tile for an A whose rows are the windows of an image, read where they lie.
#pragma once

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// What Addresses::a points to. The image follows it, padded and with its channels last. A window
/// is a grid of runs, each contiguous.
struct alignas(64) WindowGrid {
  Index columns;  ///< Windows in each row of them.
  Index row_stride;
  Index column_stride;
  Index runs_down;
  Index run_row_stride;
  Index runs_across;
  Index run_column_stride;
  Index run_length;
};

struct Windows : Reals<float> {};

template <int Rows>
class StripOfA<Windows, Rows> {
 public:
  WEFT_INLINE StripOfA(const Block& /*block*/, const Addresses& at, const TileRows<Rows>& rows)
      : grid_{*static_cast<const WindowGrid*>(at.a)},
        row_{reinterpret_cast<const float*>(&grid_ + 1) +
             rows.first / grid_.columns * grid_.row_stride},
        column_{rows.first % grid_.columns} {
    take(rows.of[Rows - 1]);
  }

  WEFT_INLINE void next(const Block& /*block*/) { take(Rows - 1); }

  template <int Vectors>
  WEFT_INLINE void multiply(const Block& block, const float* b, Ahead ahead, Index strip,
                            Index tile, Vec (&sums)[Rows * Vectors]) const {
    const Index length = grid_.run_length;
    for (Index down = 0; down < grid_.runs_down; ++down) {
      for (Index across = 0; across < grid_.runs_across; ++across) {
        const float* runs[Rows];
        WEFT_UNROLL
        for (int i = 0; i < Rows; ++i) {
          runs[i] = windows_[i] + down * grid_.run_row_stride + across * grid_.run_column_stride;
        }
        accumulate<Windows, Rows, Vectors>(runs, b, block.b_depth_stride, length, ahead, strip,
                                           tile, sums);
        b += length * block.b_depth_stride;
        ahead.b.from = advanced(ahead.b.from, length / steps_per_turn * ahead.b.each_turn);
      }
    }
  }

 private:
  /// The next windows. Rows after `last` repeat it.
  WEFT_INLINE void take(Index last) {
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      windows_[i] = advanced(row_, column_ * grid_.column_stride);
      if ((i < last || last == Rows - 1) && ++column_ == grid_.columns) {
        column_ = 0;
        row_ = advanced(row_, grid_.row_stride);
      }
    }
  }

  const WindowGrid& grid_;
  const float* row_;
  Index column_;
  const float* windows_[Rows];
};

}  // namespace weft::detail::WEFT_TARGET
