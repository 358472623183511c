// Winograd's tiles: where they lie in a region, where their points lie in the workspace, and the
// transform between the two. winograd.hpp explains the method and the names.
#pragma once

#include <weft/backends/cpu/conv/winograd_form.hpp>
#include <weft/simd/microkernels/winograd.hpp>
#include <weft/simd/microkernels/winograd_products.hpp>

namespace weft::detail::WEFT_TARGET {

/// The tiles along one axis of a region. Outputs share pixels only if they are a dilation apart, so
/// that many tiles are interleaved, in a band. With a dilation of 2 and a side of 3:
///
///   output   0 1 2 3 4 5   6 7 8 9 10 11
///   tile     a b a b a b   c d c d  c  d
struct TileAxis {
  Index side;
  Index spacing;     ///< Between a tile's outputs. It is also the number of tiles in a band.
  Index pixel_step;  ///< Between the pixels that a subfilter sees from a tile.
  Index bands;

  WEFT_INLINE TileAxis(const WinogradAxis& form, const Window& window, Index size)
      : side{form.side},
        spacing{side == 1 ? 1 : window.dilation},
        pixel_step{side == 1 ? 0 : spacing * window.stride},
        bands{divide_up(size, band())} {}

  /// The outputs in a band.
  [[nodiscard]] WEFT_INLINE Index band() const { return side * spacing; }
  [[nodiscard]] WEFT_INLINE Index outputs() const { return bands * band(); }
  [[nodiscard]] WEFT_INLINE Index tiles() const { return bands * spacing; }
};

/// How v or m lies in the workspace. Each tile has a grid of points, and each point has its
/// channels in contiguous blocks.
struct PointLayout {
  Index block_channels;
  Index block_stride;
  Index tile_stride;
  Index row_stride;  ///< Between the rows of a grid of points.
  Index column_stride;
  Index floats;

  /// [point][tile][channel]: a matrix for each point.
  WEFT_INLINE static PointLayout for_products(const WinogradForm& form, Index tiles, Index channels,
                                              Index block_channels) {
    const Index matrix = odd_cache_lines(capped_product(tiles, channels));
    return {.block_channels = block_channels,
            .block_stride = block_channels,
            .tile_stride = channels,
            .row_stride = form.across.points * matrix,
            .column_stride = matrix,
            .floats = form.points() * matrix};
  }

  /// [block][row of points][tile][column of points][channel]: the order in which the lean
  /// micro-kernel goes through it.
  WEFT_INLINE static PointLayout for_lean(Index tiles, Index channels, Index block_channels) {
    const Index row = capped_product(tiles, lean_points, block_channels);
    return {.block_channels = block_channels,
            .block_stride = lean_points * row,
            .tile_stride = lean_points * block_channels,
            .row_stride = row,
            .column_stride = block_channels,
            .floats = capped_product(divide_up(channels, block_channels), lean_points, row)};
  }

  /// A tile's grid, for the block that begins with `channel`.
  [[nodiscard]] WEFT_INLINE ChannelGrid<float> grid(float* tile, Index channel) const {
    return {tile + channel / block_channels * block_stride, row_stride, column_stride};
  }
};

/// A transform along one axis, from `from` elements to `to`. It is null if the axis needs none.
struct AxisTransform {
  TransformColumns columns;
  Index from;
  Index to;
};

WEFT_INLINE AxisTransform input_transform(const WinogradAxis& axis, Index subfilter) {
  const Index points = axis.subfilter(subfilter).points;
  return {point_transforms[axis.points].input, points, points};
}

WEFT_INLINE AxisTransform output_transform(const WinogradAxis& axis) {
  return {point_transforms[axis.points].output, axis.points, axis.side};
}

/// Evenly spaced tiles, each a grid of pixels or of points.
template <class Float>
struct TileRow {
  ChannelGrid<Float> tile;  ///< The first.
  Index tile_stride;
};

/// Transforms tiles down their columns and then along their rows.
struct TileTransform {
  AxisTransform down;
  AxisTransform across;

  /// It takes up to a block of channels.
  WEFT_NOINLINE void operator()(const TileRow<const float>& from, const TileRow<float>& to,
                                Index tiles, Index channels) const noexcept {
    if (down.columns == nullptr || across.columns == nullptr) {
      // A tile is one line, so the tiles serve as the columns.
      const bool goes_down = across.columns == nullptr;
      const auto as_columns = [&]<class Float>(const TileRow<Float>& row) WEFT_INLINE_LAMBDA {
        const Index stride = goes_down ? row.tile.row_stride : row.tile.column_stride;
        return ChannelGrid<Float>{row.tile.first, stride, row.tile_stride};
      };
      const AxisTransform& only = goes_down ? down : across;
      return only.columns(as_columns(from), as_columns(to), only.to, tiles, channels);
    }
    constexpr Index most_channels = larger(winograd_block_inputs, winograd_block_outputs);
    alignas(64) float buffer[most_points_on_two_axes * most_points_on_two_axes * most_channels];
    const Index column_stride = round_up(channels, lanes);
    const ChannelGrid<float> halfway{buffer, across.from * column_stride, column_stride};
    const ChannelGrid<const float> halfway_transposed{buffer, column_stride, halfway.row_stride};
    ChannelGrid<const float> source = from.tile;
    ChannelGrid<float> target{to.tile.first, to.tile.column_stride, to.tile.row_stride};
    for (Index tile = 0; tile < tiles; ++tile) {
      source.first = from.tile.first + tile * from.tile_stride;
      target.first = to.tile.first + tile * to.tile_stride;
      down.columns(source, halfway, down.to, across.from, channels);
      across.columns(halfway_transposed, target, across.to, down.to, channels);
    }
  }
};

}  // namespace weft::detail::WEFT_TARGET
