// Packs blocks of floating-point matrices, from any strides, for the vector micro-kernels.
//
// Packing puts the elements in the order in which the micro-kernel reads them. A is only made
// row-major. B is cut into panels of NR columns, each row-major, and the last is padded with zeros.
// With NR = 4:
//
//     a block of B       panel 0       panel 1
//     a b c d e f        a b c d       e f 0 0
//     g h i j k l   ->   g h i j       k l 0 0
//     m n o p q r        m n o p       q r 0 0
//
//     in memory:   a b c d g h i j m n o p | e f 0 0 k l 0 0 q r 0 0
#pragma once

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/gemm/loop_nest.hpp>
#include <weft/simd/microkernels/ordered.hpp>

namespace weft::detail::WEFT_TARGET {

/// Packs a block of A or B into panels that are `panel_bytes` apart.
using Pack = void (*)(const UnpackedBlock& from, std::byte* to, Index panel_bytes) noexcept;

/// Packs A's rows one after another, in the accumulators' type. With 16-bit weights, A is either
/// float or of the weights' type.
template <class Weight>
void pack_rows(const UnpackedBlock& from, std::byte* to, Index /*panel_bytes*/) noexcept {
  using Sum = typename Reals<Weight>::Sum;
  using Narrow = std::conditional_t<sizeof(Weight) == 2, Weight, Sum>;
  auto* rows = reinterpret_cast<Sum*>(to);
  if (std::is_same_v<Narrow, Sum> || from.dtype == DType::f32) {
    copy_rows(static_cast<const Sum*>(from.data), from.matrix, rows, from.matrix.columns);
  } else {
    copy_rows(static_cast<const Narrow*>(from.data), from.matrix, rows, from.matrix.columns);
  }
}

/// Packs B into panels. It keeps its type, so narrow weights stay narrow.
template <class T>
WEFT_NOINLINE void pack_panels(const UnpackedBlock& source, std::byte* to,
                               Index panel_bytes) noexcept {
  constexpr Index width = nr<typename Reals<T>::Sum>;
  constexpr Index row_bytes = width * sizeof(T);
  const auto* from = static_cast<const T*>(source.data);
  const auto [depth, columns, row_stride, column_stride] = source.matrix;

  // The fast path, for full panels of a row-major B. It reads a few rows at a time from end to end,
  // which the hardware prefetcher can follow.
  constexpr Index rows_at_a_time = 4;
  const Index fast_panels = column_stride == 1 ? columns / width : 0;
  for (Index first = 0; first < depth; first += rows_at_a_time) {
    for (Index panel = 0; panel < fast_panels; ++panel) {
      for (Index k = first; k < smaller(first + rows_at_a_time, depth); ++k) {
        const T* in = from + k * row_stride + panel * width;
        std::byte* out = to + panel * panel_bytes + k * row_bytes;
        WEFT_UNROLL
        for (Index byte = 0; byte < row_bytes; byte += sizeof(Words)) {
          // NOLINTNEXTLINE(bugprone-sizeof-expression)
          __builtin_memcpy(out + byte, in + byte / sizeof(T), smaller(row_bytes, sizeof(Words)));
        }
        prefetch(in, 2 * rows_at_a_time * row_stride);
      }
    }
  }

  // The remaining panels.
  for (Index column = fast_panels * width; column < columns; column += width) {
    std::byte* panel = to + column / width * panel_bytes;
    if (columns - column < width) {
      for (Index k = 0; k < depth; ++k) {
        __builtin_memset(panel + k * row_bytes, 0, row_bytes);
      }
    }
    copy_rows(from + column * column_stride,
              {depth, smaller(width, columns - column), row_stride, column_stride},
              reinterpret_cast<T*>(panel), width);
  }
}

/// Packs B column by column, for the dot-product micro-kernel.
inline void pack_columns(const UnpackedBlock& from, std::byte* to, Index panel_bytes) noexcept {
  copy_rows(static_cast<const float*>(from.data), from.matrix.transposed(),
            reinterpret_cast<float*>(to), panel_bytes / Index{sizeof(float)});
}

/// A is packed this many rows at a time. If A is transposed, 48 floats are three whole cache lines.
inline constexpr Index packed_rows = 8 * mr;

/// The block sizes for the GEMM micro-kernel. KC gives each row of A 2 KiB, so that a micro-panel
/// takes about a third of L1. The estimate of speed is two vector multiply-adds in each cycle.
template <class Arithmetic>
inline constexpr Tiling vector_tiling{
    .mr = mr,
    .a = {.width = packed_rows, .element_bytes = sizeof(typename Arithmetic::A)},
    .b = {.width = nr<typename Arithmetic::Sum>, .element_bytes = sizeof(typename Arithmetic::B)},
    .sum_bytes = sizeof(typename Arithmetic::Sum),
    .kc = 2048 / sizeof(typename Arithmetic::A),
    .mc = 12 * packed_rows,
    .products_per_cycle = 2 * lanes_of<typename Arithmetic::Sum>,
    .macro_kernel = multiply_rows<Arithmetic>};

inline constexpr const Tiling& float_tiling = vector_tiling<Reals<float>>;

template <class Float>
constexpr Tiling with_fused_sums(Tiling tiling) {
  if constexpr (!has_fma) {
    tiling.macro_kernel = multiply_in_order<OrderedReals<Float>>;
  }
  return tiling;
}

/// float_tiling, with the bits that it has on a processor with FMA.
template <class Float = float>
inline constexpr Tiling ordered_tiling = with_fused_sums<Float>(float_tiling);

/// The layout of a whole B that is packed beforehand. It does not depend on NC or on the threads:
///
///     | panel 0, panel 1, ... | panel 0, panel 1, ... | ... | profile | profile | ...
///       the first KC rows       the next KC rows              if the Tiling has them
struct PackedB {
  PanelShape panel;
  Index depth;
  Index columns;
  Index kc;
  Index profile_bytes;

  WEFT_INLINE PackedB(const Tiling& tiling, Index whole_depth, Index whole_columns,
                      Index block_depth)
      : panel{tiling.b},
        depth{whole_depth},
        columns{whole_columns},
        kc{block_depth},
        profile_bytes{tiling.profile_bytes(kc)} {}

  /// The block of the depth that starts at `k`.
  [[nodiscard]] WEFT_INLINE Range block_at(Index k) const { return {k, smaller(kc, depth - k)}; }

  /// How many bytes precede the panel that starts at `column`, in the block that starts at `k`.
  [[nodiscard]] WEFT_NOINLINE Index offset(Index k, Index column) const {
    return k / kc * panel.bytes(kc, columns) + panel.bytes(block_at(k).size, column);
  }

  /// How many bytes precede the profile of the block that starts at `k`.
  [[nodiscard]] WEFT_INLINE Index profile_offset(Index k) const {
    const Index last_block = (depth - 1) / kc * kc;
    return offset(last_block, columns) + divide_up(k, kc) * profile_bytes;
  }

  [[nodiscard]] WEFT_INLINE Index bytes() const { return depth == 0 ? 0 : profile_offset(depth); }

  /// A `b_source` for multiply_macro_tile(). It also names the block that the loops will ask for
  /// next: the one to the right, or else the first of the next KC.
  [[nodiscard]] WEFT_NOINLINE PanelsOfB panels(const void* packed, const MacroTile& macro_tile,
                                               Range block, Range block_columns,
                                               Index depth_stride) const {
    const auto* first = static_cast<const std::byte*>(packed);
    PanelsOfB found{first + offset(block.begin, block_columns.begin), block_columns.size,
                    depth_stride, panel.bytes(block.size)};
    const bool ends_row_of_blocks = block_columns.end() == macro_tile.columns.end();
    const Range next_depth = ends_row_of_blocks ? block_at(block.end()) : block;
    const Index next_column = ends_row_of_blocks ? macro_tile.columns.begin : block_columns.end();
    if (next_depth.size > 0) {
      found.next = first + offset(next_depth.begin, next_column);
      const Index next_columns =
          smaller(block_columns.size, macro_tile.columns.end() - next_column);
      found.next_bytes = panel.bytes(next_depth.size, next_columns);
    }
    return found;
  }
};

}  // namespace weft::detail::WEFT_TARGET
