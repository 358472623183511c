// Copies a matrix between any strides, for any element type. copy_block() chooses the way:
//
//   long contiguous rows                      memcpy
//   a transposition of whole cache lines      transposing.hpp
//   4-byte elements, to contiguous rows       copy_float_rows(), on vectors
//   three planes of bytes, to pixels          join_three_byte_planes(), on vectors
//   anything else                             one element at a time
#pragma once

#include <cstdint>

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/copy/transposing.hpp>
#include <weft/simd/bytes.hpp>

namespace weft::detail::WEFT_TARGET {

/// Converts contiguous pixels of three channels (RGBRGB...) to three planes that are `stride` apart
/// (RR... GG... BB...), or the reverse. There must be at least a vector of pixels.
template <bool to_planes>
WEFT_INLINE void copy_three_channels(const float* from, float* to, Index stride, Index pixels) {
  const Index from_step = to_planes ? lanes : stride;
  const Index to_step = to_planes ? stride : lanes;
  cover<lanes>(pixels, [&](Index i) WEFT_INLINE_LAMBDA {
    const float* in = from + (to_planes ? 3 * i : i);
    float* out = to + (to_planes ? i : 3 * i);
    const Vec v[] = {load(in), load(in + from_step), load(in + 2 * from_step)};
    store(out, transpose_three<to_planes, 0>(v));
    store(out + to_step, transpose_three<to_planes, 1>(v));
    store(out + 2 * to_step, transpose_three<to_planes, 2>(v));
  });
}

/// copy_rows(), with more special cases. They are kept out of copy_rows(), since matrix products
/// use that and never meet them.
WEFT_INLINE void copy_float_rows(const float* from, const Matrix& matrix, float* to,
                                 Index to_stride) {
  const auto [rows, columns, row_stride, column_stride] = matrix;
  if (column_stride == 1 && columns < lanes) {
    // Rows that are shorter than a vector.
    for (Index row = 0; row < rows; ++row) {
      const int count = static_cast<int>(columns);
      store_first(to + row * to_stride, load_first(from + row * row_stride, count), count);
    }
  } else if (column_stride == 0) {
    // Each row repeats one value. If there are no gaps between rows, a store of four floats may
    // reach into the next three rows, which are written afterwards.
    const Index overlapping_rows = to_stride == columns ? rows - 3 : 0;
    for (Index row = 0; row < rows; ++row) {
      const Vec value = splat(from[row * row_stride]);
      float* out = to + row * to_stride;
      if (columns >= lanes) {
        // Aligned stores, between an unaligned one at each end.
        store(out, value);
        const Index first_aligned =
            lanes -
            static_cast<Index>(reinterpret_cast<std::uintptr_t>(out) / sizeof(float) % lanes);
        WEFT_UNROLL_IF_SHORT
        for (Index column = first_aligned; column + lanes < columns; column += lanes) {
          store(out + column, value);
        }
        store(out + columns - lanes, value);
      } else if (row < overlapping_rows && columns <= 4) {
        __builtin_memcpy(out, &value, 4 * sizeof(float));
      } else {
        store_first(out, value, static_cast<int>(columns));
      }
    }
  } else if (row_stride == 1 && rows == 3 && column_stride == 3 && columns >= lanes) {
    copy_three_channels<true>(from, to, to_stride, columns);
  } else if (row_stride == 1 && columns == 3 && to_stride == 3 && rows >= lanes) {
    copy_three_channels<false>(from, to, column_stride, rows);
  } else if (column_stride == 2 && columns >= lanes) {
    // Every second element.
    for (Index row = 0; row < rows; ++row) {
      const float* in = from + row * row_stride;
      float* out = to + row * to_stride;
      cover<lanes>(columns, [&](Index i) { store(out + i, load_alternate(in + 2 * i)); });
    }
  } else {
    copy_rows(from, matrix, to, to_stride);
  }
}

/// Three planes of bytes to contiguous pixels. It gives how many it has done, which leaves some.
WEFT_INLINE Index join_three_byte_planes(const std::uint8_t* from, Index stride, std::uint8_t* to,
                                         Index pixels) {
  using Sixteen = NativeVector<std::uint8_t, 16>::Type;
  Index done = 0;
  // Four pixels are stored as 16 bytes, of which the last four belong to the next two.
  for (; done + byte_lanes + 2 <= pixels; done += byte_lanes) {
    const auto last = read<Bytes>(from + 2 * stride + done);
    Words padded[4];
    interleave_four({read<Bytes>(from + done), read<Bytes>(from + stride + done), last, last},
                    padded);
    WEFT_UNROLL
    for (int i = 0; i < lanes; ++i) {
      const auto four = read<Sixteen>(reinterpret_cast<const std::byte*>(padded) + 16 * i);
      write(to + 3 * done + 12 * i, __builtin_shufflevector(four, four, 0, 1, 2, 4, 5, 6, 8, 9, 10,
                                                            12, 13, 14, 0, 0, 0, 0));
    }
  }
  return done;
}

template <class T>
WEFT_INLINE void copy_matrix(const T* from, const Matrix& given, T* to, Index to_row_stride,
                             Index to_column_stride) {
  if constexpr (std::is_same_v<T, float>) {
    if (to_column_stride == 1) {
      return copy_float_rows(from, given, to, to_row_stride);
    }
  }
  const Matrix matrix = given;  // The compiler knows that no store changes a local copy.
  Index row = 0;
  if constexpr (sizeof(T) == 1 && isa != Isa::sse2) {  // SSE2 cannot shuffle bytes.
    if (matrix.row_stride == 1 && matrix.columns == 3 && to_row_stride == 3 &&
        to_column_stride == 1) {
      row = join_three_byte_planes(from, matrix.column_stride, to, matrix.rows);
    }
  }
  for (; row < matrix.rows; ++row) {
    const T* in = from + row * matrix.row_stride;
    T* out = to + row * to_row_stride;
    WEFT_UNROLL_IF_SHORT
    for (Index column = 0; column < matrix.columns; ++column) {
      write(out + column * to_column_stride, read<T>(in + column * matrix.column_stride));
    }
  }
}

/// From this many bytes on, the C library copies a row faster than a loop of vectors does.
inline constexpr Index long_copy_bytes = 4096;

/// Copies elements of `size` bytes, and keeps their bits. `matrix` is the layout of `from`.
/// `is_far` says that the whole tensor will not fit in the caches.
WEFT_NOINLINE inline void copy_block(Index size, const void* from, const Matrix& matrix, void* to,
                                     Index to_row_stride, Index to_column_stride,
                                     bool is_far = false) noexcept {
  const auto copy_as = [&]<class T>(T /*unused*/) WEFT_INLINE_LAMBDA {
    if (matrix.row_stride == 1 && magnitude(matrix.column_stride) > 1 && to_column_stride == 1 &&
        smaller(matrix.rows, matrix.columns) * size >= cache_line_bytes) {
      return transpose_squares(static_cast<const T*>(from), matrix, static_cast<T*>(to),
                               to_row_stride, is_far);
    }
    copy_matrix(static_cast<const T*>(from), matrix, static_cast<T*>(to), to_row_stride,
                to_column_stride);
  };
  const Index bytes = matrix.columns * size;
  if (bytes == 0) {
    return;
  }
  if (matrix.column_stride == 1 && to_column_stride == 1 &&
      bytes >= (size == 4 ? long_copy_bytes : 16)) {
    for (Index row = 0; row < matrix.rows; ++row) {
      __builtin_memcpy(static_cast<std::byte*>(to) + row * to_row_stride * size,
                       static_cast<const std::byte*>(from) + row * matrix.row_stride * size, bytes);
    }
  } else if (size == 4) {
    copy_as(float{});
  } else if (size == 8) {
    copy_as(std::uint64_t{});
  } else if (size == 2) {
    copy_as(std::uint16_t{});
  } else {
    copy_as(std::uint8_t{});
  }
}

}  // namespace weft::detail::WEFT_TARGET
