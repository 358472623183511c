// Depthwise convolution, in which each channel has a filter of its own. Channels are in the vector
// lanes, and a micro-tile is a few neighbouring pixels of one row.
//
// The micro-kernel reads x through an indirection buffer: a table of pointers to pixels, in which
// padding points to a pixel of zeros. An x with its channels last is therefore read where it lies,
// edges and all. The idea is from Dukhan, "The Indirect Convolution Algorithm" (2019). Here the
// table is made on the way, and covers only one micro-tile.
//
//     pointers    [ p0  p1  p2  p3  ... ]    for one row of taps, at the image's left edge
//                   |   |   |   |
//                 zeros a   b   c            pixels of x
#pragma once

#include <weft/backends/cpu/conv/epilogue.hpp>
#include <weft/simd/microkernels/depthwise.hpp>

namespace weft::detail::WEFT_TARGET {

inline Index depthwise_filter_floats(const Filters& w) {
  return capped_product(round_up(w.group.size, depthwise_channels), w.taps());
}

/// The packed order is [panel of channels][tap][channel]. The last panel ends with the last
/// channel, so it may overlap the one before it. With too few channels for one, it has zeros.
inline void pack_depthwise_filters(const Filters& w, const float* from, float* to) noexcept {
  const Index count = smaller(depthwise_channels, w.group.size);
  __builtin_memset(to, 0, w.taps() * depthwise_channels * sizeof(float));
  cover<depthwise_channels>(larger(w.group.size, depthwise_channels), [&](Index first) {
    for (Index tap = 0; tap < w.taps(); ++tap, to += depthwise_channels) {
      copy_rows(from + w.offset(first, 0, 0, tap), {1, count, 0, w.group.stride}, to, 0);
    }
  });
}

inline constexpr FilterPacking depthwise_filter_packing{
    .floats = depthwise_filter_floats, .pack = pack_depthwise_filters, .only_moves = true};

/// How a row of the kernel is divided into the micro-kernel's runs of taps. A dense row of 3 or 5
/// at stride 1 or 2 is one run. Otherwise each tap is a run of its own.
struct TapRuns {
  Index taps;  ///< In each run.
  Index per_row;
  Index spacing;   ///< In x, of the pixels that a run lists.
  Index pointers;  ///< For each run.

  WEFT_INLINE explicit TapRuns(const Window& window)
      : taps{is_one_run(window) ? window.taps : 1},
        per_row{window.taps / taps},
        spacing{taps == 1 ? window.stride : 1},
        pointers{pixels_under_run(taps, window.stride / spacing)} {}

 private:
  WEFT_INLINE static bool is_one_run(const Window& window) {
    return window.stride <= 2 && window.dilation == 1 && (window.taps == 3 || window.taps == 5);
  }
};

/// A region's workspace: the indirection buffer, a pixel of zeros, the staged input and the sums.
struct DepthwiseLayout {
  bool reads_in_place;   ///< Whether the micro-kernel reads x itself, with nothing staged.
  bool writes_in_place;  ///< Whether it writes results to y, or else sums to the workspace.
  Index pixel_floats;    ///< The channels, rounded up to whole micro-tiles.
  Index pointer_floats;
  Index staged_floats = 0;
  Index sum_floats = 0;

  WEFT_NOINLINE DepthwiseLayout(const Conv& conv, const RegionSizes& sizes)
      : reads_in_place{conv.x.channel.stride == 1 && conv.w.group.size >= depthwise_channels},
        writes_in_place{finishes_in_microkernel(conv) && !conv.has_residual &&
                        conv.w.group.size >= depthwise_channels},
        pixel_floats{round_up(sizes.groups, depthwise_channels)},
        pointer_floats{
            odd_cache_lines(capped_product(conv.w.taps(), floats_per_index * depthwise_pixels))} {
    if (!reads_in_place) {
      staged_floats = odd_cache_lines(capped_product(
          conv.rows().reach(sizes.rows), conv.columns().reach(sizes.columns), pixel_floats));
    }
    if (!writes_in_place) {
      sum_floats = odd_cache_lines(capped_product(sizes.rows, sizes.columns, pixel_floats));
    }
  }

  [[nodiscard]] WEFT_INLINE Index workspace_floats(const Conv& conv) const {
    return pointer_floats + odd_cache_lines(pixel_floats) + staged_floats +
           workspace_for_sums(conv, sum_floats);
  }
};

inline Blocking depthwise_blocking(const Conv& conv) {
  const Index channels = conv.w.group.size;
  const bool channels_last = conv.x.channel.stride == 1;
  // The last panel of channels overlaps the one before it, and must not reach into another region.
  // So the unit grows until what is left over for the last region is nothing, or at least a panel.
  Index unit = 32;
  while (unit < channels && channels % unit != 0 && channels % unit < depthwise_channels) {
    unit += depthwise_channels;
  }
  Blocking blocking{
      .unit = {.columns = depthwise_pixels, .groups = unit},
      .largest = {.rows = unbounded, .columns = unbounded, .groups = channels_last ? 512 : 32},
      .workspace_floats = assumed_l2_floats / 4};
  keep_results_in_cache(conv, blocking);
  return blocking;
}

inline RegionCost depthwise_cost(const Conv& conv, const RegionSizes& sizes) {
  constexpr double setting_up = 400;
  const DepthwiseLayout layout{conv, sizes};
  const TapRuns runs{conv.columns()};
  const double calls = real_product(sizes.rows, divide_up(sizes.columns, depthwise_pixels));
  const double listing = real_product(conv.rows().taps, runs.per_row, runs.pointers) * 0.5 + 30;
  const double accumulators = real_product(layout.pixel_floats / lanes, depthwise_pixels);
  // A tap costs less in a run, where it shares its loads.
  const double each_accumulator = real_product(conv.w.taps()) * (runs.taps == 1 ? 0.8 : 0.6) + 3;
  const double multiplying = calls * (listing + accumulators * each_accumulator);
  const double staging = real_product(layout.staged_floats) *
                         cycles_to_move(conv.x.channel.stride, conv.x.column().stride);
  const double finishing = layout.writes_in_place ? 0
                                                  : real_product(sizes.rows, sizes.columns) *
                                                        cycles_to_finish_pixel(conv, sizes.groups);
  return {layout.workspace_floats(conv), multiplying + staging + finishing + setting_up};
}

/// The rectangle of input pixels that can be read, in x or as staged. Everything else is padding.
struct ReadablePixels {
  const float* first;
  PixelAxes strides;
  Positions rows;
  Positions columns;
  const float* zeros;

  /// Whether the micro-tile that begins at an output pixel sees no padding.
  [[nodiscard]] WEFT_INLINE bool covers(const Conv& conv, Index row, Index column) const {
    const Index top = conv.rows().source(row, 0) - rows.first;
    const Index left = conv.columns().source(column, 0) - columns.first;
    return top >= 0 && top + conv.rows().span() <= rows.count && left >= 0 &&
           left + conv.columns().reach(depthwise_pixels) <= columns.count;
  }

  /// Fills the indirection buffer for the micro-tile that begins at an output pixel.
  WEFT_INLINE void list_pointers(const Conv& conv, const TapRuns& runs, Index row, Index column,
                                 const float** next) const {
    const Window& across = conv.columns();
    for (Index i = 0; i < conv.rows().taps; ++i) {
      const Index top = conv.rows().source(row, i) - rows.first;
      // A row of padding has no width. One unsigned comparison then finds the padding on all sides.
      const auto width = static_cast<std::size_t>(top >= 0 && top < rows.count ? columns.count : 0);
      for (Index run = 0; run < runs.per_row; ++run) {
        Index left = across.source(column, run) - columns.first;
        const float* pixel = advanced(first, strides.offset(0, top, left));
        for (Index n = 0; n < runs.pointers; ++n, left += runs.spacing) {
          *next++ = static_cast<std::size_t>(left) < width ? pixel : zeros;
          pixel = advanced(pixel, runs.spacing * strides.column);
        }
      }
    }
  }
};

WEFT_INLINE auto depthwise_microkernel_for(const TapRuns& runs, Index stride) {
  if (runs.taps == 1) {
    return multiply_depthwise<1>;
  }
  if (stride == 2) {
    return runs.taps == 3 ? multiply_depthwise<3, 2> : multiply_depthwise<5, 2>;
  }
  return runs.taps == 3 ? multiply_depthwise<3> : multiply_depthwise<5>;
}

inline void run_depthwise(const Conv& conv, const ConvData& data, const OutputRegion& region,
                          float* workspace) noexcept {
  const DepthwiseLayout layout{conv, sizes_of(region)};
  const Range channels = region.groups;
  const Index pixel_floats = layout.pixel_floats;
  const auto** pointers = reinterpret_cast<const float**>(workspace);
  float* zeros = workspace + layout.pointer_floats;
  float* staged = zeros + odd_cache_lines(pixel_floats);
  const StagedSums sums{.data = staged + layout.staged_floats,
                        .strides = {1, region.columns.size * pixel_floats, pixel_floats},
                        .floats = layout.sum_floats};
  __builtin_memset(zeros, 0, pixel_floats * sizeof(float));

  const Index image = region.images.begin;
  const Index slice = input_slice(conv, region);
  const bool slice_is_in_x = slice >= 0 && slice < conv.x.slice().size;
  ReadablePixels x{.first = advanced(data.x, conv.x.offset(image, channels.begin, slice, 0, 0)),
                   .strides = strides_of(conv.x),
                   .rows = {0, slice_is_in_x ? conv.x.row().size : 0},
                   .columns = {0, conv.x.column().size},
                   .zeros = zeros};
  if (!layout.reads_in_place) {
    x.first = staged;
    x.rows = under_all_taps(conv.rows(), region.rows);
    x.columns = under_all_taps(conv.columns(), region.columns);
    x.strides = {1, x.columns.count * pixel_floats, pixel_floats};
    stage_patch(data.x, conv.x, {image, channels, x.rows, x.columns, slice}, staged, x.strides);
  }

  const TapRuns runs{conv.columns()};
  const auto multiply = depthwise_microkernel_for(runs, conv.columns().stride);
  const bool in_place = layout.writes_in_place;
  const PixelAxes to_strides = in_place ? strides_of(conv.y) : sums.strides;
  float* to = in_place ? data.y + offset_of(conv.y, region, channels.begin) : sums.data;
  const Clamp bounds = in_place ? conv.activation.bounds() : Clamp{};
  DepthwiseArgs args{.pixels = pointers,
                     .pixel_offset = 0,
                     .runs = conv.rows().taps * runs.per_row,
                     .filters = data.filters + channels.begin * conv.w.taps(),
                     .channels = larger(channels.size, depthwise_channels),
                     .bias = in_place && conv.has_bias ? data.bias + channels.begin : zeros,
                     .low = bounds.low,
                     .high = bounds.high,
                     .ahead = nullptr,
                     .to = {}};
  // The hardware prefetcher copes with a strided layer, and a small image is in the cache anyway.
  const bool prefetches = layout.reads_in_place && conv.columns().stride == 1 &&
                          x.strides.column == args.channels &&
                          x.rows.count * x.strides.row > 2 * assumed_l2_floats;

  for (Index row = 0; row < region.rows.size; ++row) {
    bool previous_was_inside = false;
    for (Index column = 0; column < region.columns.size; column += depthwise_pixels) {
      const Index y_row = region.rows.begin + row;
      const Index y_column = region.columns.begin + column;
      // Away from the padding, the previous micro-tile's pointers serve again with an offset.
      const bool is_inside = x.covers(conv, y_row, y_column);
      if (previous_was_inside && is_inside) {
        args.pixel_offset += depthwise_pixels * conv.columns().stride * x.strides.column;
      } else {
        args.pixel_offset = 0;
        x.list_pointers(conv, runs, y_row, y_column, pointers);
      }
      previous_was_inside = is_inside;
      for (int i = 0; i < depthwise_pixels; ++i) {
        args.to[i] = to + to_strides.offset(0, row, smaller(column + i, region.columns.size - 1));
      }
      if (prefetches) {  // Only the last row of taps sees pixels that no earlier row has loaded.
        const Index newest_row = conv.rows().source(y_row, conv.rows().taps - 1);
        args.ahead =
            advanced(x.first, x.strides.offset(0, newest_row, y_column + 2 * depthwise_pixels));
      }
      multiply(args);
    }
  }

  if (in_place) {
    activate_and_scale(conv, data, region, region_in_y(conv, data, region), true);
  } else {
    run_epilogue(conv, data, region, sums);
  }
}

inline const char* declines_depthwise(const Conv& conv) {
  if (conv.w.input.size != 1 || conv.w.output.size != 1) {
    return "a group has more than one input or output channel";
  }
  return declines_3d_kernels(conv);
}

inline constexpr Algorithm depthwise_algorithm{.id = ConvAlgorithm::depthwise,
                                               .name = "depthwise",
                                               .packing = &depthwise_filter_packing,
                                               .declines = declines_depthwise,
                                               .blocking = depthwise_blocking,
                                               .cost = depthwise_cost,
                                               .run = run_depthwise};

}  // namespace weft::detail::WEFT_TARGET
