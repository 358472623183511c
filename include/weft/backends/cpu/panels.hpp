// The packed form of B. For each block of the depth in turn it holds every panel, each as
// depth x tile_columns contiguous floats. The last panel is filled up with zeros.
#pragma once

#include <weft/backends/cpu/product.hpp>

namespace weft::detail::WEFT_TARGET {

/// Floats in the packed form of a whole matrix.
WEFT_INLINE Index packed_size(Index depth, Index columns) {
  return depth * round_up(columns, tile_columns);
}

/// Floats in the largest block of a matrix, for packing it while running.
WEFT_INLINE Index packed_block_size(Index depth, Index columns) {
  return packed_size(smaller(depth, block_depth), smaller(columns, block_columns));
}

WEFT_INLINE PanelsOfB panels_at(const float* block, Index depth) {
  return {block, tile_columns, depth * tile_columns};
}

/// A block of a packed matrix. `first_column` is a multiple of tile_columns.
WEFT_INLINE PanelsOfB packed_block(const float* packed, Index all_columns, Range depth,
                                   Index first_column) {
  return panels_at(packed + packed_size(depth.begin, all_columns) + first_column * depth.size,
                   depth.size);
}

/// Copies a matrix with any strides to panels that are `panel_stride` floats apart.
WEFT_NOINLINE inline void pack_panels(const float* from, const Matrix& matrix, float* to,
                                      Index panel_stride) noexcept {
  Index column = 0;
  if (matrix.column_stride == 1) {
    column = matrix.columns / tile_columns * tile_columns;
    for (Index k = 0; k < matrix.rows; ++k) {
      const float* in = from + k * matrix.row_stride;
      float* out = to + k * tile_columns;
      for (Index done = 0; done < column; done += tile_columns, out += panel_stride) {
        WEFT_UNROLL
        for (int i = 0; i < tile_columns; i += lanes) {
          store(out + i, load(in + done + i));
        }
      }
    }
  }
  for (; column < matrix.columns; column += tile_columns) {
    const Index width = smaller(tile_columns, matrix.columns - column);
    float* out = to + column / tile_columns * panel_stride;
    for (Index k = 0; k < matrix.rows; ++k, out += tile_columns) {
      WEFT_UNROLL
      for (int i = 0; i < tile_columns; i += lanes) {
        store(out + i, splat(0.0F));
      }
      for (Index i = 0; i < width; ++i) {
        out[i] = from[matrix.offset(k, column + i)];
      }
    }
  }
}

/// Calls `visit(depth range, offset)` for each block of the packed form of a whole matrix.
template <class Visit>
WEFT_INLINE void for_each_depth_block(Index depth, Index columns, const Visit& visit) {
  const Index step = depth_step(depth);
  for (Index k = 0; k < depth; k += step) {
    visit(Range{k, smaller(step, depth - k)}, packed_size(k, columns));
  }
}

}  // namespace weft::detail::WEFT_TARGET
