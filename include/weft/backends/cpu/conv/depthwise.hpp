// Depthwise convolution, with channels in the lanes. A tile is some pixels of one row. It reads x
// through a table of pointers to pixels, in which padding points to zeros, so an x with its
// channels last is read where it lies, edges and all.
#pragma once

#include <weft/backends/cpu/conv/results.hpp>
#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// As many sums as keep both multiply-add units busy.
inline constexpr int depthwise_pixels = 8;

/// For each vector of channels, its taps.
inline constexpr FilterPacking vector_packing{
    [](const Filters& w) { return floats_for(round_up(w.group.size, lanes), w.taps()); },
    [](const Filters& w, const float* from, float* to) noexcept {
      for (Index channel = 0; channel < w.group.size; channel += lanes) {
        const int count = static_cast<int>(smaller(lanes, w.group.size - channel));
        for (Index tap = 0; tap < w.taps(); ++tap, to += lanes) {
          store(to, gather(from + w.offset(channel, 0, 0, tap), w.group.stride, count));
        }
      }
    }};

/// The pointers of a tile come in runs, each for `taps` taps of a row. In a run of several, a pixel
/// is loaded once for all the outputs that see it.
struct TapRuns {
  Index taps;
  Index across;  ///< Runs in each row of taps.
  Index pointers;

  WEFT_INLINE explicit TapRuns(const Window& window)
      : taps{window.stride == 1 && window.dilation == 1 && (window.taps == 3 || window.taps == 5)
                 ? window.taps
                 : 1},
        across{window.taps / taps},
        pointers{depthwise_pixels + taps - 1} {}
};

struct DepthwiseTile {
  const float* const* pixels;
  Index runs;
  const float* filters;
  Index channels;
  const float* bias;  ///< Or null.
  Clamp bounds;
  float* to;
  Index to_stride;
  Index count;  ///< Of pixels wanted.
};

/// One vector of channels, of which `used` exist.
template <int Taps>
WEFT_INLINE void depthwise_vector(const DepthwiseTile& tile, Index channel, int used) {
  Vec sums[depthwise_pixels];
  const Vec bias = tile.bias == nullptr ? splat(0.0F) : gather(tile.bias + channel, 1, used);
  WEFT_UNROLL
  for (Vec& sum : sums) {
    sum = bias;
  }
  const float* const* pixels = tile.pixels;
  const float* filters = tile.filters + channel * tile.runs * Taps;
  for (Index run = 0; run < tile.runs; ++run, filters += Taps * lanes) {
    Vec weights[Taps];
    WEFT_UNROLL
    for (int tap = 0; tap < Taps; ++tap) {
      weights[tap] = load(filters + tap * lanes);
    }
    WEFT_UNROLL
    for (int i = 0; i < depthwise_pixels + Taps - 1; ++i) {
      const Vec pixel = gather(*pixels++ + channel, 1, used);
      WEFT_UNROLL
      for (int tap = 0; tap < Taps; ++tap) {
        if (i - tap >= 0 && i - tap < depthwise_pixels) {
          sums[i - tap] = Reals<float>::step(pixel, weights[tap], sums[i - tap]);
        }
      }
    }
  }
  const Vec low = splat(tile.bounds.low);
  const Vec high = splat(tile.bounds.high);
  WEFT_UNROLL
  for (int i = 0; i < depthwise_pixels; ++i) {
    if (i < tile.count) {
      scatter(tile.to + i * tile.to_stride + channel, 1, clamp_between(sums[i], low, high), used);
    }
  }
}

template <int Taps>
WEFT_NOINLINE void depthwise_tile(const DepthwiseTile& shared) noexcept {
  const DepthwiseTile tile = shared;
  for_each_vector(tile.channels, [&](Index channel, int used) WEFT_INLINE_LAMBDA {
    depthwise_vector<Taps>(tile, channel, used);
  });
}

/// The parts of a box's workspace.
struct DepthwiseRoom {
  bool stages;
  bool in_tile;
  Index pixel;  ///< Floats for one, whether staged, or of sums, or of zeros.
  Index pointer_floats;
  Index staged_floats;
  Index sum_floats;

  WEFT_NOINLINE DepthwiseRoom(const Conv& conv, const Sizes& box)
      : stages{conv.x.channel.stride != 1},
        in_tile{finishes_in_tile(conv) && !conv.has_residual},
        pixel{round_up(box.groups, lanes)},
        pointer_floats{odd_lines(floats_for(conv.w.taps(), 2 * depthwise_pixels))},
        staged_floats{stages ? odd_lines(floats_for(conv.rows().reach(box.rows),
                                                    conv.columns().reach(box.columns), pixel))
                             : 0},
        sum_floats{in_tile ? 0 : odd_lines(floats_for(box.rows, box.columns, pixel))} {}
};

inline Blocking depthwise_blocking(const Conv& conv) {
  const bool channels_last = conv.x.channel.stride == 1;
  return {.unit = {1, 1, 1, depthwise_pixels, channels_last ? 4 * lanes : 16, 1},
          .most = {1, 1, unbounded, unbounded, channels_last ? 512 : 32, 1},
          .floats = assumed_l2_floats / 8};
}

inline Cost depthwise_cost(const Conv& conv, const Sizes& box) {
  const DepthwiseRoom room{conv, box};
  const TapRuns runs{conv.columns()};
  const double tiles = product(box.rows, divide_up(box.columns, depthwise_pixels));
  const double pointers = product(conv.rows().taps, runs.across, runs.pointers);
  const double each_vector = product(conv.w.taps()) * (runs.taps == 1 ? 7 : 4.5) + 14;
  const double staging =
      product(room.staged_floats) * cycles_to_move(conv.x.channel.stride, conv.x.column().stride);
  return {room.pointer_floats + odd_lines(room.pixel) + room.staged_floats +
              room_for_sums(conv, room.sum_floats),
          tiles * (pointers * 1.5 + 30 + product(room.pixel / lanes) * each_vector) + staging +
              product(room.sum_floats) * cycles_to_deliver(conv, true) + 400};
}

inline void run_depthwise(const Conv& conv, const ConvData& data, const Box& box,
                          float* workspace) noexcept {
  const DepthwiseRoom room{conv, sizes_of(box)};
  const Window& down = conv.rows();
  const Window& across = conv.columns();
  const auto** pointers = reinterpret_cast<const float**>(workspace);
  float* zeros = workspace + room.pointer_floats;
  float* staged = zeros + odd_lines(room.pixel);
  const StagedSums sums{
      staged + room.staged_floats, {1, box.columns.size * room.pixel, room.pixel}, room.sum_floats};
  __builtin_memset(zeros, 0, room.pixel * sizeof(float));

  // The pixels that can be read, in x or as staged, and where the first of them is.
  const Index slice = source_slice(conv, box);
  Positions rows{0, slice >= 0 && slice < conv.x.slice().size ? conv.x.row().size : 0};
  Positions columns{0, conv.x.column().size};
  Axes strides = strides_of(conv.x);
  const float* x = advanced(data.x, conv.x.offset(box.images.begin, box.groups.begin, slice, 0, 0));
  if (room.stages) {
    rows = under_all_taps(down, box.rows);
    columns = under_all_taps(across, box.columns);
    strides = {1, columns.count * room.pixel, room.pixel};
    stage(data.x, conv.x, {box.images.begin, box.groups, rows, columns, slice}, staged, strides);
    x = staged;
  }

  const TapRuns runs{across};
  const auto multiply = runs.taps == 1   ? depthwise_tile<1>
                        : runs.taps == 3 ? depthwise_tile<3>
                                         : depthwise_tile<5>;
  const Axes to_strides = room.in_tile ? strides_of(conv.y) : sums.strides;
  float* to = room.in_tile
                  ? data.y + conv.y.offset(box.images.begin, box.groups.begin, box.slices.begin,
                                           box.rows.begin, box.columns.begin)
                  : sums.data;
  DepthwiseTile tile{.pixels = pointers,
                     .runs = down.taps * runs.across,
                     .filters = data.filters + box.groups.begin * conv.w.taps(),
                     .channels = box.groups.size,
                     .bias = room.in_tile && conv.has_bias ? data.bias + box.groups.begin : nullptr,
                     .bounds = room.in_tile ? conv.activation.bounds() : Clamp{},
                     .to = to,
                     .to_stride = to_strides.column,
                     .count = 0};
  for (Index row = 0; row < box.rows.size; ++row) {
    for (Index column = 0; column < box.columns.size; column += depthwise_pixels) {
      const float** next = pointers;
      for (Index i = 0; i < down.taps; ++i) {
        const Index top = down.source(box.rows.begin + row, i) - rows.first;
        const auto width =
            static_cast<std::size_t>(top >= 0 && top < rows.count ? columns.count : 0);
        for (Index j = 0; j < runs.across; ++j) {
          Index left = across.source(box.columns.begin + column, j) - columns.first;
          const float* pixel = advanced(x, strides.offset(0, top, left));
          for (Index n = 0; n < runs.pointers; ++n, left += across.stride) {
            *next++ = static_cast<std::size_t>(left) < width ? pixel : zeros;
            pixel = advanced(pixel, across.stride * strides.column);
          }
        }
      }
      tile.to = to + to_strides.offset(0, row, column);
      tile.count = box.columns.size - column;
      multiply(tile);
    }
  }
  if (!room.in_tile) {
    deliver(conv, data, box, sums);
  }
}

inline constexpr Algorithm depthwise_algorithm{
    ConvAlgorithm::depthwise,
    "depthwise",
    &vector_packing,
    [](const Conv& conv) {
      return conv.w.input.size == 1 && conv.w.output.size == 1
                 ? unless_flat(conv)
                 : "a group has more than one input or output channel";
    },
    depthwise_blocking,
    depthwise_cost,
    run_depthwise};

}  // namespace weft::detail::WEFT_TARGET
