// The sizes and strides of one matrix.
#pragma once

#include <weft/core/descriptor.hpp>

namespace weft::detail {

/// Some consecutive rows, columns or items.
struct Range {
  Index begin = 0;
  Index size = 0;

  [[nodiscard]] WEFT_INLINE Index end() const { return begin + size; }
};

struct Matrix {
  Index rows = 1;
  Index columns = 1;
  Index row_stride = 0;
  Index column_stride = 0;

  [[nodiscard]] WEFT_INLINE Index offset(Index row, Index column) const {
    return row * row_stride + column * column_stride;
  }
  [[nodiscard]] WEFT_INLINE Matrix transposed() const {
    return {columns, rows, column_stride, row_stride};
  }
};

WEFT_INLINE Matrix last_two_axes(const TensorDesc& desc) {
  return {desc.size(-2), desc.size(-1), desc.stride(-2), desc.stride(-1)};
}

}  // namespace weft::detail
