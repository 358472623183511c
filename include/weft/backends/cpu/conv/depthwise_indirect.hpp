// Depthwise convolution of an image with its channels last, which is read where it lies.
//
// The micro-kernel reads x through an indirection buffer: a table of pointers to pixels, in which
// padding points to a pixel of zeros. The idea is from Dukhan, "The Indirect Convolution Algorithm"
// (2019). Here the table is made on the way, and covers only one micro-tile.
//
//     pointers    [ p0  p1  p2  p3  ... ]    for one row of taps, at the image's left edge
//                   |   |   |   |
//                 zeros a   b   c            pixels of x
#pragma once

#include <weft/backends/cpu/conv/depthwise_filters.hpp>
#include <weft/backends/cpu/conv/epilogue.hpp>

namespace weft::detail::WEFT_TARGET {

/// How a row of the kernel is divided into the micro-kernel's runs of taps.
struct TapRuns {
  const DepthwiseMicroKernels& microkernels;
  Index per_row;
  Index spacing;   ///< In x, of the pixels that a run lists.
  Index pointers;  ///< For each run.

  WEFT_INLINE explicit TapRuns(const Window& window)
      : microkernels{depthwise_microkernels_for(window)},
        per_row{window.taps / microkernels.taps},
        spacing{window.stride / microkernels.stride},
        pointers{pixels_under_run(microkernels.taps, microkernels.stride)} {}
};

/// A region's workspace: the indirection buffer, a pixel of zeros, and the sums.
struct IndirectLayout {
  bool writes_in_place;  ///< Whether the micro-kernel writes results to y, or else sums here.
  Index pixel_floats;    ///< The channels, rounded up to whole micro-tiles.
  Index pointer_floats;
  Index sum_floats = 0;

  WEFT_NOINLINE IndirectLayout(const Conv& conv, const RegionSizes& sizes)
      : writes_in_place{finishes_in_microkernel(conv) && !conv.has_residual},
        pixel_floats{round_up(sizes.groups, depthwise_channels)},
        pointer_floats{
            odd_cache_lines(capped_product(conv.w.taps(), floats_per_index * depthwise_pixels))} {
    if (!writes_in_place) {
      sum_floats = odd_cache_lines(capped_product(sizes.rows, sizes.columns, pixel_floats));
    }
  }

  [[nodiscard]] WEFT_INLINE Index workspace_floats(const Conv& conv) const {
    return pointer_floats + odd_cache_lines(pixel_floats) + workspace_for_sums(conv, sum_floats);
  }
};

inline Blocking depthwise_indirect_blocking(const Conv& conv) {
  Blocking blocking{
      .unit = {.columns = depthwise_pixels, .groups = depthwise_channel_unit(conv.w, 32)},
      .largest = {.rows = unbounded, .columns = unbounded, .groups = 512},
      .workspace_floats = assumed_l2_floats / 4};
  keep_results_in_cache(conv, blocking);
  return blocking;
}

inline RegionCost depthwise_indirect_cost(const Conv& conv, const RegionSizes& sizes) {
  constexpr double setting_up = 400;
  const IndirectLayout layout{conv, sizes};
  const TapRuns runs{conv.columns()};
  const double calls = real_product(sizes.rows, divide_up(sizes.columns, depthwise_pixels));
  const double listing = real_product(conv.rows().taps, runs.per_row, runs.pointers) * 0.5 + 30;
  const double accumulators = real_product(layout.pixel_floats / lanes, depthwise_pixels);
  const double multiplying =
      calls * (listing + accumulators * cycles_per_depthwise_accumulator(conv));
  const double finishing = layout.writes_in_place ? 0
                                                  : real_product(sizes.rows, sizes.columns) *
                                                        cycles_to_finish_pixel(conv, sizes.groups);
  return {layout.workspace_floats(conv), multiplying + finishing + setting_up};
}

/// Some channels of one slice of x. Everything around it is padding.
struct ReadablePixels {
  const float* first;
  PixelAxes strides;
  Index rows;
  Index columns;
  const float* zeros;

  /// How many outputs of a row, from this one on, see no padding.
  [[nodiscard]] WEFT_INLINE Index outputs_inside(const Conv& conv, Index row, Index column) const {
    const Index top = conv.rows().source(row, 0);
    const Index left = conv.columns().source(column, 0);
    const Index room = columns - left - conv.columns().span();
    const bool is_inside = top >= 0 && top + conv.rows().span() <= rows && left >= 0 && room >= 0;
    return is_inside ? room / conv.columns().stride + 1 : 0;
  }

  /// Fills the indirection buffer for the micro-tile that begins at an output pixel.
  WEFT_INLINE void list_pointers(const Conv& conv, const TapRuns& runs, Index row, Index column,
                                 const float** next) const {
    const Window& across = conv.columns();
    for (Index i = 0; i < conv.rows().taps; ++i) {
      const Index top = conv.rows().source(row, i);
      // A row of padding has no width. One unsigned comparison then finds the padding on all sides.
      const auto width = static_cast<std::size_t>(top >= 0 && top < rows ? columns : 0);
      for (Index run = 0; run < runs.per_row; ++run) {
        Index left = across.source(column, run);
        const float* pixel = advanced(first, strides.offset(0, top, left));
        for (Index n = 0; n < runs.pointers; ++n, left += runs.spacing) {
          *next++ = static_cast<std::size_t>(left) < width ? pixel : zeros;
          pixel = advanced(pixel, runs.spacing * strides.column);
        }
      }
    }
  }
};

inline void run_depthwise_indirect(const Conv& conv, const ConvData& data,
                                   const OutputRegion& region, float* workspace) noexcept {
  const IndirectLayout layout{conv, sizes_of(region)};
  const Range channels = region.groups;
  const Index pixel_floats = layout.pixel_floats;
  const auto** pointers = reinterpret_cast<const float**>(workspace);
  float* zeros = workspace + layout.pointer_floats;
  const StagedSums sums{.data = zeros + odd_cache_lines(pixel_floats),
                        .strides = {1, region.columns.size * pixel_floats, pixel_floats},
                        .floats = layout.sum_floats};
  __builtin_memset(zeros, 0, pixel_floats * sizeof(float));

  const Index slice = input_slice(conv, region);
  const bool slice_is_in_x = slice >= 0 && slice < conv.x.slice().size;
  const ReadablePixels x{
      .first = advanced(data.x, conv.x.offset(region.images.begin, channels.begin, slice, 0, 0)),
      .strides = strides_of(conv.x),
      .rows = slice_is_in_x ? conv.x.row().size : 0,
      .columns = conv.x.column().size,
      .zeros = zeros};

  const TapRuns runs{conv.columns()};
  const bool in_place = layout.writes_in_place;
  const PixelAxes to_strides = in_place ? strides_of(conv.y) : sums.strides;
  float* to = in_place ? data.y + offset_of(conv.y, region, channels.begin) : sums.data;
  const Clamp bounds = in_place ? conv.activation.bounds() : Clamp{};
  IndirectArgs args{
      .pixels = pointers,
      .runs = conv.rows().taps * runs.per_row,
      .tiles = 0,
      .from_step = conv.y.column().size == 1 ? 0 : conv.columns().stride * x.strides.column,
      .filters = data.filters + channels.begin * conv.w.taps(),
      .channels = channels.size,
      .bias = in_place && conv.has_bias ? data.bias + channels.begin : nullptr,
      .low = bounds.low,
      .high = bounds.high,
      .ahead = nullptr,
      .to = nullptr,
      .to_step = to_strides.column,
      .stored = 0};
  // The hardware prefetcher copes with a strided layer, and a small image is in the cache anyway.
  const bool prefetches = conv.columns().stride == 1 && x.strides.column == args.channels &&
                          x.rows * x.strides.row > 2 * assumed_l2_floats;

  // A row ends with as many narrow micro-tiles as leave it the fewest spare pixels.
  const Index columns = region.columns.size;
  const Index tiles = divide_up(columns, depthwise_pixels);
  const Index narrow_pixels = runs.microkernels.narrow_pixels;
  const Index wide_columns = larger(0, columns - tiles * narrow_pixels) * depthwise_pixels;

  for (Index row = 0; row < region.rows.size; ++row) {
    const Index y_row = region.rows.begin + row;
    for (Index column = 0; column < columns;) {
      const Index y_column = region.columns.begin + column;
      const bool is_wide = column < wide_columns;
      const Index width = is_wide ? depthwise_pixels : narrow_pixels;
      // Micro-tiles of one width that see no padding share their pointers.
      const Index alike = smaller((is_wide ? wide_columns : columns) - column,
                                  x.outputs_inside(conv, y_row, y_column));
      args.tiles = larger(1, alike / width);
      args.stored = smaller(width, columns - column);
      args.to = to + to_strides.offset(0, row, column);
      x.list_pointers(conv, runs, y_row, y_column, pointers);
      if (prefetches) {  // Only the last row of taps sees pixels that no earlier row has loaded.
        const Index newest_row = conv.rows().source(y_row, conv.rows().taps - 1);
        args.ahead =
            advanced(x.first, x.strides.offset(0, newest_row, y_column + 2 * depthwise_pixels));
      }
      (is_wide ? runs.microkernels.wide : runs.microkernels.narrow)(args);
      column += args.tiles * width;
    }
  }

  if (in_place) {
    activate_and_scale(conv, data, region, region_in_y(conv, data, region), true);
  } else {
    run_epilogue(conv, data, region, sums);
  }
}

}  // namespace weft::detail::WEFT_TARGET
