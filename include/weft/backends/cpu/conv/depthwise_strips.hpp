// Depthwise convolution of an image with its channels first. One vector of channels at a time is
// taken down the image in strips of a few rows, and never leaves L1 between these steps:
//
//     planes of x --transpose--> ring of rows --multiply--> a strip's sums --transpose--> y
//
// With channels in the lanes, a small plane fills them as well as a large one does, and a stride
// needs no shuffle. The ring keeps the rows that neighbouring strips share, so each is staged once.
//
// It also takes whatever else cannot be read in place: any strides, and too few channels for a
// panel.
#pragma once

#include <weft/backends/cpu/conv/depthwise_filters.hpp>
#include <weft/backends/cpu/conv/epilogue.hpp>

namespace weft::detail::WEFT_TARGET {

/// The width of the micro-tile that covers a row sooner.
WEFT_INLINE Index strip_tile_width(Index columns) {
  // Each micro-tile costs about one more pixel, to load its weights and wait for its last sums.
  const auto cost = [&](Index width) { return divide_up(columns, width) * (width + 1); };
  return cost(narrow_strip_pixels) < cost(wide_strip_pixels) ? narrow_strip_pixels
                                                             : wide_strip_pixels;
}

/// A region's workspace: the ring, and then the sums of one strip.
struct StripLayout {
  Window across;
  Index ring_rows = 1;
  Index pitch;       ///< The floats in a row of the ring.
  Index strip_rows;  ///< As many as see no more rows than the ring holds.
  Index ring_floats;
  Index sum_floats;

  WEFT_NOINLINE StripLayout(const Conv& conv, const RegionSizes& sizes) : across{conv.columns()} {
    // Half of the smallest L1. The rest is for the sums, and for x and y as they pass through.
    constexpr Index ring_budget_floats = 4096;
    constexpr Index spare_pixels = wide_strip_pixels - 1;
    const Window& down = conv.rows();
    if (conv.y.column().size == 1 && across.stride > 2) {
      across.stride = 2;  // No step is taken, so a long one need not spread out the spare pixels.
    }
    const auto pitch_for = [&](Index columns) {
      return odd_cache_lines(capped_product(across.reach(columns + spare_pixels), lanes));
    };
    // This follows the whole of y, or a narrower region might need a larger workspace.
    const Index affordable_rows = ring_budget_floats / pitch_for(conv.y.column().size);
    while (ring_rows < down.span() ||
           (ring_rows < down.reach(sizes.rows) && 2 * ring_rows <= affordable_rows)) {
      ring_rows *= 2;
    }
    pitch = pitch_for(sizes.columns);
    strip_rows = smaller(sizes.rows, (ring_rows - down.span()) / down.stride + 1);
    ring_floats = capped_product(ring_rows, pitch);
    sum_floats =
        odd_cache_lines(capped_product(strip_rows, sizes.columns, lanes) + spare_pixels * lanes);
  }
};

inline Blocking depthwise_strips_blocking(const Conv& conv) {
  // An image that is too wide for the workspace is cut into regions this tall. Each stages again
  // the rows that it shares with the one above.
  constexpr Index fewest_rows = 16;
  return {.unit = {.rows = fewest_rows,
                   .columns = wide_strip_pixels,
                   .groups = depthwise_channel_unit(conv.w, depthwise_channels)},
          .largest = {.rows = unbounded, .columns = unbounded, .groups = unbounded},
          .workspace_floats = assumed_l2_floats / 4};
}

inline RegionCost depthwise_strips_cost(const Conv& conv, const RegionSizes& sizes) {
  constexpr double setting_up = 600;
  constexpr double starting_a_strip = 100;
  constexpr double transposing_a_vector = 1 + lanes / 8.0;  // A wider one is loaded in more parts.
  const StripLayout layout{conv, sizes};
  const auto cycles_per_pixel = [&](const Image& image) {
    return image.column().stride == 1 && sizes.groups >= lanes
               ? transposing_a_vector
               : real_product(smaller(sizes.groups, lanes)) *
                     cycles_to_move(image.channel.stride, image.column().stride);
  };
  const Index tile_width = strip_tile_width(sizes.columns);
  const double staging =
      real_product(conv.rows().reach(sizes.rows), conv.columns().reach(sizes.columns)) *
      cycles_per_pixel(conv.x);
  const double multiplying = real_product(sizes.rows, round_up(sizes.columns, tile_width)) *
                             cycles_per_depthwise_accumulator(conv);
  const double finishing =
      real_product(sizes.rows, sizes.columns) * cycles_per_pixel(conv.y) +
      real_product(divide_up(sizes.rows, layout.strip_rows)) * starting_a_strip;
  const double clearing = real_product(layout.ring_floats / lanes);
  const double vectors = real_product(divide_up(sizes.groups, lanes));
  return {layout.ring_floats + workspace_for_sums(conv, layout.sum_floats),
          setting_up + clearing + vectors * (staging + multiplying + finishing)};
}

/// Copies rows of x into the ring, for up to one vector of channels. The padding at the sides is
/// never written, and so stays as it was when the ring was cleared.
class RingStaging {
 public:
  WEFT_INLINE RingStaging(const Conv& conv, const float* x, const OutputRegion& region,
                          const RowRing& ring)
      : ring_{ring}, strides_{strides_of(conv.x)} {
    const Positions seen = under_all_taps(conv.columns(), region.columns);
    columns_ = inside(seen.first, 1, seen.count, conv.x.column().size);
    const Index slice = input_slice(conv, region);
    if (slice >= 0 && slice < conv.x.slice().size && columns_.size > 0) {
      first_ = x + conv.x.offset(region.images.begin, 0, slice, 0, seen.first + columns_.begin);
      image_rows_ = conv.x.row().size;
    }
    __builtin_memset(ring.data, 0, ring.rows * ring.pitch * sizeof(float));
  }

  /// Rows outside the image become zeros.
  WEFT_NOINLINE void stage(Range channels, Index first_row, Index end_row) const noexcept {
    // Copies, which the compiler knows the stores cannot change.
    const Index count = columns_.size;
    const Index plane = strides_.channel;
    const bool transposes = strides_.column == 1 && channels.size == lanes && count >= 4;
    for (Index row = first_row; row < end_row; ++row) {
      float* to = ring_[row] + columns_.begin * lanes;
      if (row < 0 || row >= image_rows_) {
        __builtin_memset(to, 0, count * lanes * sizeof(float));
        continue;
      }
      const float* from = first_ + strides_.offset(channels.begin, row, 0);
      if (transposes) {
        cover<4>(count, [&](Index column) WEFT_INLINE_LAMBDA {
          transpose_to_vectors(from + column, plane, to + column * lanes, lanes);
        });
      } else {
        copy_pixels({channels.size, 1, count}, from, strides_, to, {1, 0, lanes});
      }
    }
  }

 private:
  RowRing ring_;
  PixelAxes strides_;
  Range columns_;                 // Of the ring: those that are not padding.
  const float* first_ = nullptr;  // In x: the first of those columns, at channel 0 and row 0.
  Index image_rows_ = 0;          // Or none, if the region sees only padding.
};

/// Takes a strip's sums to y. Without a residual, they already have the bias and the clamp.
WEFT_INLINE void finish_strip(const Conv& conv, const ConvData& data, const OutputRegion& strip,
                              const StagedSums& sums) {
  if (conv.has_residual) {
    return run_epilogue(conv, data, strip, sums);
  }
  if (conv.has_scale || conv.activation.has_function()) {
    activate_and_scale(conv, data, strip, {sums.data, sums.strides}, true);
  }
  const PixelView<float> y = region_in_y(conv, data, strip);
  const Index pixels = strip.rows.size * strip.columns.size;
  const bool planes_are_dense = y.strides.column == 1 && y.strides.row == strip.columns.size;
  if (planes_are_dense) {
    copy_rows(sums.data, {strip.groups.size, pixels, 1, lanes}, y.first, y.strides.channel);
  } else {
    copy_pixels({strip.groups.size, strip.rows.size, strip.columns.size}, sums.data, sums.strides,
                y.first, y.strides);
  }
}

inline void run_depthwise_strips(const Conv& conv, const ConvData& data, const OutputRegion& region,
                                 // NOLINTNEXTLINE(readability-non-const-parameter)
                                 float* workspace) noexcept {
  const StripLayout layout{conv, sizes_of(region)};
  const Window& down = conv.rows();
  const Window& across = layout.across;
  const DepthwiseMicroKernels& microkernels = depthwise_microkernels_for(conv.columns());
  const bool is_wide = strip_tile_width(region.columns.size) == wide_strip_pixels;
  const auto multiply = is_wide ? microkernels.wide_strip : microkernels.narrow_strip;
  const Clamp bounds = conv.has_residual ? Clamp{} : conv.activation.bounds();
  StripArgs args{.bias = splat(-0.0F),
                 .ring = {workspace, layout.ring_rows, layout.pitch},
                 .top = 0,
                 .down = {down.taps, down.stride, down.dilation},
                 .across = {across.taps, across.stride, across.dilation},
                 .filters = nullptr,
                 .low = bounds.low,
                 .high = bounds.high,
                 .rows = 0,
                 .columns = region.columns.size,
                 .to = workspace + layout.ring_floats};
  const RingStaging staging{conv, data.x, region, args.ring};

  const Index end = region.groups.end();
  const Index used_lanes = smaller(region.groups.size, lanes);
  OutputRegion strip = region;
  for (Index first = region.groups.begin; first < end; first += lanes) {
    // The last vector of channels moves back to overlap the one before it, as the last panel does.
    const Range channels{smaller(first, end - used_lanes), used_lanes};
    const Index panel = first / depthwise_channels * depthwise_channels;
    const Index first_in_panel = smaller(panel, larger(end - depthwise_channels, 0));
    args.filters = data.filters + panel * conv.w.taps() + (channels.begin - first_in_panel);
    if (conv.has_bias && !conv.has_residual) {
      args.bias = load_first(data.bias + channels.begin, static_cast<int>(used_lanes));
    }
    // The residual may be y itself, so with one the overlap must not be finished twice.
    strip.groups = conv.has_residual ? Range{first, channels.end() - first} : channels;
    // These may begin up to a vector into their buffer, which leaves that much less of it.
    const StagedSums sums{.data = args.to + (strip.groups.begin - channels.begin),
                          .strides = {1, region.columns.size * lanes, lanes},
                          .floats = layout.sum_floats - lanes};

    Index staged_end = down.source(region.rows.begin, 0);
    for (Index row = region.rows.begin; row < region.rows.end(); row += layout.strip_rows) {
      strip.rows = {row, smaller(layout.strip_rows, region.rows.end() - row)};
      args.top = down.source(row, 0);
      args.rows = strip.rows.size;
      const Index seen_end = args.top + down.reach(args.rows);
      staging.stage(channels, larger(staged_end, args.top), seen_end);
      staged_end = seen_end;
      multiply(args);
      finish_strip(conv, data, strip, sums);
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
