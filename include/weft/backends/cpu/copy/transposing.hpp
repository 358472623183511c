// Transposes a large matrix in squares that are one cache line on a side. A plain loop would use
// one element of each line on one side, and lose the line before it came back for the next. A
// square reads each of its source lines and writes each of its destination lines in one go.
//
// The squares move along a narrow band of the source's contiguous columns, so the source is read as
// a few sequential streams, which the hardware prefetcher can follow.
//
// A far result is written with non-temporal stores, which must fill whole lines. Its rows may each
// start elsewhere in a line. So a band is transposed into a buffer, with one square more than its
// own, and each row is written from its own first line boundary in the band to that in the next:
//
//                 | band                          | one more |
//     row 0       |=======|=======|=======|=======|
//     row 1         |=======|=======|=======|=======|
//     row 2           |=======|=======|=======|=======|
#pragma once

#include <weft/backends/cpu/copy/far_memory.hpp>
#include <weft/core/matrix.hpp>

namespace weft::detail::WEFT_TARGET {

/// If `staged`, the source is first copied to a buffer.
template <class T>
WEFT_INLINE void transpose_square(const T* from, Index from_stride, T* to, Index to_stride,
                                  bool staged) {
  constexpr Index side = cache_line_bytes / sizeof(T);
  constexpr Index width = lanes_of<T>;
  alignas(Vec) T source_buffer[side * side];
  if (staged) {
    WEFT_UNROLL_IF_SHORT
    for (Index i = 0; i < side * side; i += width) {
      write(source_buffer + i, read<Words>(from + i / side * from_stride + i % side));
    }
    from = source_buffer;
    from_stride = side;
  }
  for (Index row = 0; row < side; row += 16 / sizeof(T)) {
    for (Index column = 0; column < side; column += width) {
      transpose_to_vectors(from + column * from_stride + row, from_stride,
                           to + row * to_stride + column, to_stride);
    }
  }
}

/// The squares across a far band: memory delivers two neighbouring lines nearly as fast as one.
inline constexpr Index far_band_squares = 2;
/// If the rows of the result start anywhere in a line, this many repay the one square more.
inline constexpr Index skewed_band_squares = 4;
/// The row stride of a band's buffer.
inline constexpr Index band_buffer_bytes = (skewed_band_squares + 1) * cache_line_bytes;

/// Writes `rows` rows from a band's buffer, which has `bytes` of each. Unless `from_start` they
/// begin at their first line boundary, and unless `to_end` they end at that of the next band.
WEFT_NOINLINE inline void stream_band(const void* buffer, Index rows, Index bytes, void* to,
                                      Index to_stride_bytes, bool from_start,
                                      bool to_end) noexcept {
  for (Index row = 0; row < rows; ++row) {
    const std::byte* in = static_cast<const std::byte*>(buffer) + row * band_buffer_bytes;
    std::byte* out = static_cast<std::byte*>(to) + row * to_stride_bytes;
    const Index boundary = bytes_before_line(out);
    const Index begin = from_start ? 0 : boundary;
    const Index end = to_end ? bytes : boundary + skewed_band_squares * cache_line_bytes;
    stream_bytes(in + begin, out + begin, end - begin, [](Index /*offset*/) {});
  }
}

/// Prefetches a square's worth of lines, which are `stride` apart.
template <class T>
WEFT_INLINE void prefetch_lines(const T* base, Index first, Index stride) {
  for (Index i = 0; i < cache_line_bytes / Index{sizeof(T)}; ++i) {
    prefetch<2>(base, first + i * stride);
  }
}

/// The source must have contiguous columns, and be at least one square in size. `is_far` says that
/// the tensor will not fit in the caches.
template <class T>
WEFT_NOINLINE void transpose_squares(const T* from, const Matrix& matrix, T* to, Index to_stride,
                                     bool is_far) noexcept {
  constexpr Index size = sizeof(T);
  constexpr Index side = cache_line_bytes / size;
  const Index rows = matrix.rows;
  const Index columns = matrix.columns;
  const Index from_stride = matrix.column_stride;
  // With such a stride, a square's source lines fall in the same few sets of L1, and would evict
  // each other before they were used up.
  const bool staged = from_stride * size % 1024 == 0;
  const bool has_whole_lines = bytes_before_line(to) == 0 && (to_stride | columns) % side == 0;
  // In short rows, too many of the lines would be the parts at their ends.
  const bool has_long_rows = columns >= 2 * skewed_band_squares * side;
  const bool streamed = has_streaming_stores && is_far && (has_whole_lines || has_long_rows);
  const bool skewed = streamed && !has_whole_lines;
  const Index far_band = (skewed ? skewed_band_squares : far_band_squares) * side;
  const Index band = is_far ? far_band : side;
  constexpr Index buffer_stride = band_buffer_bytes / size;
  alignas(Vec) T buffer[side * buffer_stride];

  const auto prefetch_square = [&](Index row, Index column) WEFT_INLINE_LAMBDA {
    prefetch_lines(from, column * from_stride + row + side - 1, from_stride);
    // A line of the result is read before it is written, unless all of it is streamed.
    if (!streamed || (skewed && column == 0)) {
      prefetch_lines(to, row * to_stride + column, to_stride);
    } else if (skewed && column + side == columns) {
      prefetch_lines(to, row * to_stride + columns - 1, to_stride);
    }
  };

  for (Index first = 0, end = 0; end < columns; first += band) {
    end = smaller(columns, first + band + (skewed ? side : 0));
    cover<side>(rows, [&](Index row) WEFT_INLINE_LAMBDA {
      for (Index next = first; next < end; next += side) {
        const Index column = smaller(next, columns - side);  // The last square may overlap another.
        if (is_far) {
          // The square two further on, which may be at the start of the next band.
          const bool wraps = row + 2 * side >= rows;
          prefetch_square(wraps ? larger(0, row + 2 * side - rows) : row + 2 * side,
                          wraps ? column + band : column);
        }
        transpose_square(from + column * from_stride + row, from_stride,
                         streamed ? buffer + (column - first) : to + row * to_stride + column,
                         streamed ? buffer_stride : to_stride, staged);
      }
      if (streamed) {
        stream_band(buffer, side, (end - first) * size, to + row * to_stride + first,
                    to_stride * size, !skewed || first == 0, !skewed || end == columns);
      }
    });
  }
  if (streamed) {
    finish_streaming();
  }
}

}  // namespace weft::detail::WEFT_TARGET
